use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn read_in(size: usize, body: &[u8]) -> (Vec<(LinkKind, String)>, bool) {
    let mut links = Vec::new();
    let mut sink = |kind, link: &str| links.push((kind, link.to_owned()));
    let mut reader = SitemapReader::new();
    body.chunks(size).for_each(|chunk| reader.push(chunk, &mut sink));
    let info = reader.finish(&mut sink);
    assert_eq!(info.entries, links.len() as u64);
    (links, info.truncated)
}

/// Checks the sitemap in every packing, whole and in pieces.
#[track_caller]
fn assert_lists(text: &str, kind: LinkKind, urls: &[&str]) {
    let expected = (urls.iter().map(|&url| (kind, url.to_owned())).collect(), false);
    let plain = text.as_bytes();
    let (first, second) = plain.split_at(plain.len() / 2);
    let marked = format!("\u{feff}{text}");
    for body in [
        plain.to_vec(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        gzip(marked.as_bytes()),
        [gzip(first), gzip(second), vec![0; 20]].concat(),
        [gzip(plain), vec![b'\n']].concat(),
    ] {
        for size in [1, 7, usize::MAX] {
            assert_eq!(read_in(size, &body), expected, "{}", body.escape_ascii());
        }
    }
}

#[test]
fn the_good_entries_of_a_url_set_are_read() {
    let xml = "\n<?xml version='1.0'?><urlset><url><loc>\n http://a/?a&amp;b&c </loc></url>\
        <url><loc>http://a/<bad</loc></url><url><loc/></url><!-- <url><loc>no</loc></url> -->\
        <url><image:image><image:loc>no</image:loc></image:image><loc><![CDATA[http://a/é&amp;]]></loc>\
        <url><loc>/relative</loc></url><url><loc>http://a/cut";
    assert_lists(xml, LinkKind::Page, &["http://a/?a&b&c", "http://a/é&amp;", "/relative"]);
    let warned = "Warning: x < y in a.php\n<urlset><url><loc>http://a/</loc></url></urlset>";
    assert_lists(warned, LinkKind::Page, &["http://a/"]);
}

#[test]
fn an_index_lists_sitemaps() {
    let xml = "<s:sitemapindex><s:sitemap><s:loc>http://a/1</s:loc></s:sitemap></s:sitemapindex>";
    assert_lists(xml, LinkKind::Sitemap, &["http://a/1"]);
}

#[test]
fn feeds_list_their_items() {
    let rss = "<rss><channel><link>no</link><item><guid>http://no</guid><link>http://a/1</link></item>\
        <item><guid>http://a/2</guid></item><item><guid isPermaLink='false'>http://no</guid></item>";
    assert_lists(rss, LinkKind::Page, &["http://a/1", "http://a/2"]);
    let atom = "<feed><link href='no'/><entry><link rel='edit' href='no'/><link href='1'/></entry>";
    assert_lists(atom, LinkKind::Page, &["1"]);
}

#[test]
fn text_lines_count_only_if_they_are_urls() {
    let text = "\r\n http://a/?a&amp;b \r\nnot found\nftp://a\n/p\nHTTPS://a/2";
    assert_lists(text, LinkKind::Page, &["http://a/?a&amp;b", "HTTPS://a/2"]);
    assert_lists("<html><a href='http://a/'>\nhttp://a/\n", LinkKind::Page, &[]);
}

#[test]
fn reading_stops_at_the_limits() {
    for (lines, truncated) in [(50_000, false), (50_001, true)] {
        let (links, cut) = read_in(4096, "http://a/\n".repeat(lines).as_bytes());
        assert_eq!((links.len(), cut), (50_000, truncated));
    }
    let mut bomb = gzip(b"http://a/\n");
    bomb.extend(gzip(&[b'x'; 1 << 20]).repeat(60));
    bomb.extend(gzip(b"\nhttp://a/late\n"));
    assert_eq!(read_in(usize::MAX, &bomb), (vec![(LinkKind::Page, "http://a/".into())], true));
}

#[test]
fn a_cut_gzip_file_gives_only_whole_lines() {
    let text: String = (0..500).map(|page| format!("http://a/{page}/end\n")).collect();
    let packed = gzip(text.as_bytes());
    let (links, truncated) = read_in(100, &packed[..packed.len() / 2]);
    assert!(truncated && links.len() > 100);
    assert!(links.iter().all(|link| link.1.ends_with("/end")));
}
