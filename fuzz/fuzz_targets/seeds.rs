//! Any seed file ends, and gives only web URLs. The first byte chooses the name and the column.
#![no_main]

use std::io::Cursor;

use bloomcrawl::lines::Reader;
use bloomcrawl::seeds::{Column, read_file};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [settings, file @ ..] = input else { return };
    let name = if settings & 4 == 0 { "seeds.txt" } else { "seeds.csv" };
    let column = [None, Some("1"), Some("2"), Some("url")][usize::from(settings & 3)];
    let column: Option<Column> = column.map(|text| text.parse().unwrap());
    let reader = Reader::new(name, Cursor::new(file.to_vec()));
    let Ok(mut seeds) = reader.and_then(|reader| read_file(reader, column.as_ref())) else {
        return;
    };
    for seed in seeds.by_ref().map_while(Result::ok) {
        assert!(matches!(seed.url.scheme(), "http" | "https") && seed.url.has_host());
    }
    assert!(seeds.next().is_none(), "a seed after the end or an error");
});
