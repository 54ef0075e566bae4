//! Filler with the tag density and compressibility of a documentation page.

const WORDS: &str = "the of a to and is in that for it with as be by on this or are not an if can \
    when from which each will one has all any its no other more only may than then into used use \
    page link host queue filter value table index request server client record result number \
    option file name type order limit memory thread buffer address header error state default \
    example section function argument returns contains between before after without within \
    first second last next same different large small empty valid current previous following \
    read write open close send receive store check count match merge split sort search visit \
    garden river window market winter engine letter harbour meadow signal lantern orchard";

/// A well-mixed number that depends only on `seed` (the SplitMix64 finalizer).
pub(super) fn mix(seed: u64) -> u64 {
    let mut bits = seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// A number from 0 up to 1 that depends only on `seed`.
pub(super) fn fraction(seed: u64) -> f64 {
    (mix(seed) >> 11) as f64 / (1_u64 << 53) as f64
}

pub(super) fn words() -> Vec<&'static str> {
    WORDS.split(' ').collect()
}

/// Exactly `length` bytes of whole HTML elements, with no links.
pub(super) fn paragraphs(seed: u64, length: usize) -> Vec<u8> {
    let words = words();
    let mut counter = mix(seed);
    let mut below = |bound: usize| {
        counter = counter.wrapping_add(1);
        (mix(counter) % bound as u64) as usize
    };
    let mut html = String::with_capacity(length + 1024);
    loop {
        let whole = html.len();
        let (open, close, count) = match below(8) {
            0 => ("<h2 class=\"section-title\">", "</h2>\n", 4),
            1 => ("<div class=\"note\" role=\"note\"><p>", "</p></div>\n", 20),
            2 => ("<pre class=\"listing\"><code>", "</code></pre>\n", 12),
            _ => ("<p>", "</p>\n", 30 + below(30)),
        };
        html.push_str(open);
        for _ in 0..count {
            // Early words are the common ones, as in real text.
            let bound = below(words.len()) + 1;
            let word = words[below(bound)];
            match below(24) {
                0 => html.extend(["<code class=\"literal\">", word, "</code> "]),
                1 => html.extend(["<span class=\"term\"><em>", word, "</em></span> "]),
                _ => html.extend([word, " "]),
            }
        }
        html.push_str(close);
        if html.len() > length {
            html.truncate(whole);
            let mut bytes = html.into_bytes();
            bytes.resize(length, b' ');
            return bytes;
        }
    }
}
