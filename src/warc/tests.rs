use std::io::{ErrorKind, Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn record(number: usize) -> Vec<u8> {
    let block = number.to_string().repeat(30_000 * number);
    let head =
        format!("WARC/1.0\r\nwarc-type: resource\r\nWARC-Target-URI:\r\n <http://a.test/{number}>");
    format!("{head}\r\nContent-Length: {}\r\n\r\n{block}\r\n\r\n", block.len()).into_bytes()
}

fn read_all(file: &[u8], start: usize) -> std::io::Result<Vec<(String, usize, Option<u64>)>> {
    let (mut reader, mut found) = (Reader::new(&file[start..], start as u64)?, Vec::new());
    while let Some(record) = reader.next_record()? {
        let length = reader.read_to_end(&mut Vec::new())?;
        found.push((record.target().unwrap_or_default().to_owned(), length, record.offset));
    }
    Ok(found)
}

#[test]
fn a_record_can_be_read_again_from_its_offset() {
    let records = || (0..4).map(record);
    let plain = records().collect::<Vec<_>>().concat();
    for file in [&plain, &records().flat_map(|it| gzip(&it)).collect()] {
        let found = read_all(file, 0).unwrap();
        assert_eq!(found.len(), 4);
        for (number, (url, length, offset)) in found.iter().enumerate() {
            assert_eq!((&**url, *length), (&*format!("http://a.test/{number}"), 30_000 * number));
            assert_eq!(read_all(file, offset.unwrap() as usize).unwrap(), found[number..]);
        }
    }
    let offsets: Vec<_> = read_all(&gzip(&plain), 0).unwrap().iter().map(|it| it.2).collect();
    assert_eq!(offsets, [Some(0), None, None, None]);
}

#[test]
fn damage_is_named() {
    let (plain, packed) = (record(1), gzip(&record(1)));
    let mut flipped = packed.clone();
    flipped[packed.len() - 6] ^= 1;
    let endless = [&b"WARC/1.1\r\nA: "[..], &[b'a'; 600_000]].concat();
    for (file, kind, words) in [
        (&plain[..1000], ErrorKind::UnexpectedEof, "within a record"),
        (&packed[..packed.len() - 3], ErrorKind::UnexpectedEof, "stops short"),
        (&flipped, ErrorKind::InvalidData, "damaged"),
        (b"<html>", ErrorKind::InvalidData, "no WARC record"),
        (b"WARC/1.1\r\nContent-Length: -1\r\n\r\n", ErrorKind::InvalidData, "Content-Length"),
        (b"\x28\xb5\x2f\xfd", ErrorKind::InvalidData, "zstd"),
        (&endless, ErrorKind::InvalidData, "512 KiB"),
    ] {
        let error = read_all(file, 0).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn a_body_loses_its_chunks_and_compression_if_it_has_them() {
    let packed = gzip(b"hello");
    let chunked = [
        b"3;x\r\n",
        &packed[..3],
        format!("\r\n{:X}\r\n", packed.len() - 3).as_bytes(),
        &packed[3..],
        b"\r\n0\r\n\r\n",
    ]
    .concat();
    let both = "Transfer-Encoding: chunked\r\nContent-Encoding: gzip";
    for (headers, body, wanted, end) in [
        (both, &chunked[..], "hello", BodyEnd::Whole),
        (both, b"<p>\nhello", "<p>\nhello", BodyEnd::Whole),
        (both, b"5\r\nhel", "hel", BodyEnd::Damaged),
        ("Content-Encoding: gzip", &packed[..packed.len() - 4], "hello", BodyEnd::Damaged),
        ("Content-Encoding: gzip", &gzip(&[b'a'; 100_000]), "aaaaaaaaaa", BodyEnd::Cut),
    ] {
        let head = format!("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\n{headers}\r\n\r\n");
        let (mut block, mut out) = (head.as_bytes().chain(body), Vec::new());
        let response = Response::read(&mut block).unwrap();
        let ended = response.read_body(&mut block, 10, &mut out).unwrap();
        assert_eq!((response.status, &out[..], ended), (200, wanted.as_bytes(), end));
    }
}
