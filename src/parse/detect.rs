//! Guesses the encoding of a document that declares none, from a sample of its text.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

/// The detector is far slower than the scanner, so it sees no more than this.
const SAMPLE_BYTES: usize = 4096;
/// How much is sampled from a byte beyond ASCII on.
const WINDOW_BYTES: usize = 32;
/// How much is sampled before that byte; the detector weighs a letter by its neighbours.
const CONTEXT_BYTES: usize = 2;

/// The start of a document without its long runs of ASCII, which say nothing of its encoding.
/// It is the same wherever the chunks are cut, and no character in it is split but the last.
#[derive(Default)]
pub struct Sample {
    bytes: Vec<u8>,
    /// What the open window still takes.
    window: usize,
    /// The last bytes that were passed over since the last window, with zeros before them.
    context: [u8; CONTEXT_BYTES],
}

impl Sample {
    pub fn push(&mut self, mut chunk: &[u8]) {
        while !chunk.is_empty() && self.bytes.len() < SAMPLE_BYTES {
            // A window that ends beyond ASCII may end inside a character, so the next one follows.
            if self.window == 0 && self.bytes.last().is_none_or(u8::is_ascii) {
                let ascii;
                (ascii, chunk) = chunk.split_at(ascii_len(chunk));
                for &byte in &ascii[ascii.len().saturating_sub(CONTEXT_BYTES)..] {
                    self.context = [self.context[1], byte];
                }
                if chunk.is_empty() {
                    return;
                }
                self.bytes.reserve_exact(SAMPLE_BYTES + WINDOW_BYTES - self.bytes.len());
                let context = std::mem::take(&mut self.context);
                self.bytes.extend(context.into_iter().filter(|&byte| byte != 0));
            }
            if self.window == 0 {
                self.window = WINDOW_BYTES;
            }
            let room = SAMPLE_BYTES.saturating_sub(self.bytes.len());
            let taken;
            (taken, chunk) = chunk.split_at(chunk.len().min(self.window).min(room));
            self.bytes.extend_from_slice(taken);
            self.window -= taken.len();
        }
    }

    /// A character cut by the end of the sample counts against no encoding.
    pub fn encoding(&self) -> &'static Encoding {
        let (valid, rest) = self.bytes.split_at(Encoding::utf8_valid_up_to(&self.bytes));
        let is_utf8 = str::from_utf8(rest).err().is_none_or(|error| error.error_len().is_none());
        if is_utf8 {
            return if valid.is_ascii() { WINDOWS_1252 } else { UTF_8 };
        }
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&self.bytes, false);
        detector.guess(None, Utf8Detection::Deny)
    }
}

/// How many bytes of ASCII `bytes` starts with. One test for a whole block is several times
/// faster than a search for the exact byte.
fn ascii_len(bytes: &[u8]) -> usize {
    const BLOCK: usize = 256;
    if bytes.first().is_none_or(|byte| !byte.is_ascii()) {
        return 0;
    }
    let is_ascii = |block: &&[u8; BLOCK]| block.iter().fold(0, |bits, byte| bits | byte).is_ascii();
    let skipped = BLOCK * bytes.as_chunks().0.iter().take_while(is_ascii).count();
    skipped + Encoding::ascii_valid_up_to(&bytes[skipped..])
}

#[cfg(test)]
mod tests {
    use encoding_rs::{BIG5, GB18030, SHIFT_JIS};
    use proptest::prelude::*;

    use super::*;

    fn sample(text: &[u8], size: usize) -> Sample {
        let mut sample = Sample::default();
        text.chunks(size).for_each(|chunk| sample.push(chunk));
        sample
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(6),
            failure_persistence: None,
            cases: 64,
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_sample_is_bounded_splits_no_character_and_ignores_the_cuts(
            text in "(([a-z ]{0,50}|x{250,600})[表十功ß😀]{1,20}){0,100}",
            size in 1_usize..100,
        ) {
            for encoding in [UTF_8, GB18030, SHIFT_JIS, BIG5] {
                let bytes = encoding.encode(&text).0;
                let whole = sample(&bytes, usize::MAX).bytes;
                prop_assert_eq!(&sample(&bytes, size).bytes, &whole);
                prop_assert!(whole.len() <= SAMPLE_BYTES + CONTEXT_BYTES);
                let decoded = encoding.decode_without_bom_handling(&whole).0;
                prop_assert!(!decoded.trim_end_matches(char::REPLACEMENT_CHARACTER).contains(char::REPLACEMENT_CHARACTER));
            }
        }
    }

    #[test]
    fn western_text_with_few_signs_stays_western() {
        for text in ["© 2020 Acme", "It’s “new” – try it", "Café", "Müller & Söhne", "20 °C, 5 €"]
        {
            let page = format!("<p>{text}</p>");
            assert_eq!(sample(&WINDOWS_1252.encode(&page).0, 7).encoding(), WINDOWS_1252, "{text}");
        }
    }
}
