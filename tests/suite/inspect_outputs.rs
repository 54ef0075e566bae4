//! What a crawl saves beside its plain records: the archive, extracted data and compressed records.

use std::collections::BTreeMap;
use std::io::Read;

use serde_json::json;
use sha1::{Digest, Sha1};

use crate::cli_support::{Folder, small_web};
use crate::files::{files_below, gzip};
use crate::inspect_support::{Site, json_lines};
use crate::support::records;

/// The header lines of a WARC record or an HTTP message, by lower-case name, and what follows.
fn split_head(bytes: &[u8]) -> (BTreeMap<String, String>, &[u8]) {
    let end = memchr::memmem::find(bytes, b"\r\n\r\n").unwrap();
    let lines = str::from_utf8(&bytes[..end]).unwrap().lines().skip(1);
    let fields = lines.map(|line| line.split_once(": ").unwrap());
    (fields.map(|(name, value)| (name.to_lowercase(), value.into())).collect(), &bytes[end + 4..])
}

fn digest(bytes: &[u8]) -> String {
    format!("sha1:{}", data_encoding::BASE32.encode(&Sha1::digest(bytes)))
}

/// The fields and block of each record, which must be a gzip member of its own.
fn warc_records(mut file: &[u8]) -> Vec<(BTreeMap<String, String>, Vec<u8>)> {
    let mut records = Vec::new();
    while !file.is_empty() {
        let mut record = Vec::new();
        flate2::bufread::GzDecoder::new(&mut file).read_to_end(&mut record).unwrap();
        assert!(record.starts_with(b"WARC/1.1\r\n"));
        let (fields, rest) = split_head(&record);
        let (block, end) = rest.split_at(fields["content-length"].parse().unwrap());
        assert_eq!((end, &fields["warc-block-digest"]), (&b"\r\n\r\n"[..], &digest(block)));
        records.push((fields, block.to_vec()));
    }
    records
}

#[test]
fn the_archive_holds_each_body_with_headers_that_agree() {
    let (site, folder) = (Site::start(), Folder::new());
    let (zipped, long) = (gzip("<img src=/image>"), "0123456789".repeat(100_000));
    let head = |headers| format!("HTTP/1.1 200 OK\r\nConnection: close\r\n{headers}\r\n\r\n");
    site.links("/", "/chunked /zipped /long /too-long /missing")
        .raw("/chunked", head("Transfer-Encoding: chunked") + "2\r\nab\r\n1\r\nc\r\n0\r\n\r\n")
        .raw(
            "/zipped",
            [head("Content-Type: text/html\r\nContent-Encoding: gzip").into(), zipped.clone()]
                .concat(),
        )
        .raw("/image", head("Content-Type: image/png") + "pixels")
        .html("/long", &long)
        .html("/too-long", &long.repeat(3));
    let flags = "--warc --set fetch.max_body=2MB --set output.rotate_size=2KB";
    site.crawl(&folder, "c", flags);

    let (paths, mut bodies) = (files_below(&folder.path("c/warc")), BTreeMap::new());
    assert!(paths.len() > 2);
    for path in paths {
        let records = warc_records(&std::fs::read(&path).unwrap());
        assert!(path.ends_with(&records[0].0["warc-filename"]));
        for pair in records[1..].chunks(2) {
            let [(response, block), (request, _)] = pair else { panic!("a record is alone") };
            assert_eq!(request["warc-concurrent-to"], response["warc-record-id"]);
            let (headers, body) = split_head(block);
            assert_eq!(response["warc-payload-digest"], digest(body));
            assert_eq!(headers["content-length"], body.len().to_string());
            assert!(!headers.contains_key("transfer-encoding"));
            let path = response["warc-target-uri"].replace(&site.origin, "");
            assert_eq!(headers.contains_key("content-encoding"), path == "/zipped");
            assert_eq!(response.contains_key("warc-truncated"), path == "/too-long");
            assert!(bodies.insert(path, body.to_vec()).is_none());
        }
    }
    assert_eq!(bodies.len(), records(&folder.path("c")).len());
    assert_eq!((&bodies["/chunked"][..], &bodies["/image"][..]), (&b"abc"[..], &b"pixels"[..]));
    assert!(bodies["/zipped"] == zipped && bodies["/long"] == long.as_bytes());
    assert!(bodies["/too-long"] == long.repeat(2).as_bytes(), "{}", bodies["/too-long"].len());
}

#[test]
fn fields_and_content_are_extracted_and_a_page_past_a_limit_says_so() {
    let (site, folder) = (Site::start(), Folder::new());
    let page = "<h1>Caf&eacute;</h1><span class=price>3</span><img src=a.png><a href=/deep>on</a>";
    site.html("/", page).html("/deep", &("<div>".repeat(20_000) + "<a href=/last>x</a>"));
    folder.write("crawl.toml", "[extract]\nprice = 'span.price'\nimages = ['img@src']");
    for (content, begins) in [("markdown", "# Café\n"), ("text", "Café\n"), ("html", page)] {
        site.crawl(&folder, content, &format!("--content {content}"));
        let [first, deep, _last] = &records(&folder.path(content))[..] else { panic!() };
        assert!(first.content.as_ref().unwrap().starts_with(begins), "{first:?}");
        assert_eq!(json!(first.fields), json!({"price": "3", "images": ["a.png"]}));
        assert_eq!(json!(deep.error), "page_too_deep");
    }
    assert!(site.ask(&folder, "why text @/deep").contains("fetched\n  Reason  page_too_deep"));
    folder.run("broken text --check --ignore last").exits(0);
    folder.write("crawl.toml", "[extract]\nprice = 'span..price'");
    folder.run(&format!("crawl {} -o bad", site.origin)).exits(2).logs("price");
    assert!(!folder.path("bad").exists());
}

#[test]
fn compressed_records_rotate_and_resume() {
    let (web, folder) = (small_web(300), Folder::new());
    let flags = "--set output.compress=true --set output.rotate_size=2KB --content html";
    folder.run(&format!("crawl {} -o c {flags} --max-pages 100", web.seed())).exits(0);
    folder.run("crawl -o c --max-pages 1000").exits(0);
    let paths = files_below(&folder.path("c/pages"));
    assert!(paths.len() > 2 && !folder.path("c/pages.jsonl").exists());
    let unpack = |path| zstd::decode_all(std::fs::File::open(path).unwrap()).unwrap();
    let lines = |path| json_lines(str::from_utf8(&unpack(path)).unwrap());
    let urls = |rows: Vec<serde_json::Value>| rows.iter().map(|row| row["url"].clone()).collect();
    let stored: Vec<_> = urls(paths.iter().flat_map(lines).collect());
    assert_eq!(stored.len(), 300);
    assert_eq!(urls(json_lines(&folder.run("export c --format jsonl").stdout)), stored);
}
