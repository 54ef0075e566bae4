//! A record that has an offset is found again by a reader that starts there.
#![no_main]

use bloomcrawl::warc::{Reader, Response};

const LIMIT: u64 = 1 << 16;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(mut reader) = Reader::new(file, 0) else { return };
    while let Ok(Some(record)) = reader.next_record() {
        let mut body = Vec::new();
        _ = Response::read(&mut reader).and_then(|it| it.read_body(&mut reader, LIMIT, &mut body));
        assert!(body.len() as u64 <= LIMIT);
        if let Some(offset) = record.offset {
            let again = Reader::new(&file[offset as usize..], offset).unwrap().next_record();
            // Damage in the same gzip member can come to light sooner.
            assert!(again.map_or(true, |it| it.unwrap().fields.iter().eq(record.fields.iter())));
        }
    }
});
