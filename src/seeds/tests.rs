use std::io::Cursor;

use super::*;

fn urls(name: &str, text: impl Into<Vec<u8>>, column: Option<&str>) -> io::Result<Vec<String>> {
    let column = column.map(|text| text.parse().unwrap());
    let seeds = read_file(Reader::new(name, Cursor::new(text.into()))?, column.as_ref())?;
    seeds.map(|seed| Ok(seed?.url.as_str().split_once("://").unwrap().1.to_owned())).collect()
}

#[test]
fn tables_are_told_from_lists() {
    for (name, text, expected) in [
        ("t", "1,a.com\n2,b.org\n", "a.com/ b.org/"),
        ("t", "#,host\n#1,a.test\n# note, b.test\n#2,c.test\n", "a.test/ c.test/"),
        ("t", "rank,host\n#N/A,a.com\n#b.com,2\n3,c.com\n", "a.com/ c.com/"),
        ("t", "1,wiki.corp\n2,b.com\n", "wiki.corp/ b.com/"),
        ("t", "n,fields.link\n1,http://a/\n", "a/"),
        ("t", "sep=;\nname;url\nA, B;http://a/x,y\n", "a/x,y"),
        ("t", "url;price\nhttp://a/x;1,5\nhttp://a/y;2,5\n", "a/x a/y"),
        ("t", "url,title\nhttp://a/x;v=1,A\nhttp://a/y\nhttp://a/z\n", "a/x;v=1 a/y a/z"),
        ("t", "http://a/x,Home\nhttp://a/y,About us\n", "a/x a/y"),
        ("t", "http://a.com,ann@b.com\n", "a.com/"),
        ("t", "page.url,file,mail\nhttp://a/,a.pdf,ann@a.com\n", "a/"),
        ("t", "name,site\nA,wiki.corp\nB,b.com\n", "wiki.corp/ b.com/"),
        ("t", "name, url\nA.com, \"http://a/\"\nB, http://b/\nC, http://c/\n", "a/ b/ c/"),
        ("t", "n,url\r1,http://a/\r2,http://b/\r", "a/ b/"),
        ("t", "\"http://a/x\",\"A\"\n", "a/x"),
        ("t.csv", "http://a/x,A\nhttp://a/y,B\n", "a/x a/y"),
        ("t.txt", "http://a/x,A\nhttp://a/y,B\n", "a/x,A a/y,B"),
        ("t.csv", "url\nhttp://a/x,A\nhttp://a/y\n", "a/x,A a/y"),
        ("t.csv", "url\n\"http://a/x,A\"\n", "a/x,A"),
        ("t", "My seeds, 2024\nhttp://a/x,A\nhttp://a/y\n", "a/x,A a/y"),
        ("t", "# url,title\nhttp://a/x,A\nhttp://a/y,B,C\n", "a/x,A a/y,B,C"),
        ("t", "\ta.com\t# one, two\n\tb.com\t# three\n", "a.com/ b.com/"),
        ("t", "http://a/x.jsp;jsessionid=1\n", "a/x.jsp;jsessionid=1"),
        ("t", "http://a/?u=1,http://b/\n", "a/?u=1,http://b/"),
        ("t", "<http://a/>\nhttp://b/\n", "b/"),
        ("t", "<a href=about.html></a><a href='http://a/x y'>", "a/x%20y"),
    ] {
        assert_eq!(urls(name, text, None).unwrap().join(" "), expected, "{text}");
    }
}

#[test]
fn a_chosen_column_is_taken_or_refused_by_name() {
    let table = "Title\nfrom,to.link,n\na.com,b.com,1\n";
    assert_eq!(urls("t", table, Some("TO.link")).unwrap(), ["b.com/"]);
    assert_eq!(urls("t", table, Some("1")).unwrap(), ["a.com/"]);
    assert!(urls("t", table, Some("3")).unwrap_err().to_string().contains("holds no URL"));
    assert_eq!(urls("t", "http://a/x,A\n", Some("1")).unwrap(), ["a/x"]);
    assert_eq!(urls("t", "http://a/x,A\nhttp://b/\n", Some("2")).unwrap(), ["a/x,A", "b/"]);
}

#[test]
fn a_quote_left_open_is_an_error_with_its_line() {
    let start = "name,url\r\n\r\nA,http://a/\r\n\r\n\"B,http://b/\r\n";
    for (rows, problem) in [(2, "a quote is left open"), (200_000, "the row is longer than 1 MiB")]
    {
        let error = urls("t", start.to_owned() + &"C,http://c/\r\n".repeat(rows), None);
        let error = error.unwrap_err().to_string();
        assert!(error.starts_with(&format!("t:5: {problem}")), "{error}");
    }
}

/// Repeats a text for ever.
struct Endless(Cursor<&'static str>);

impl io::Read for Endless {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.set_position(self.0.position() % self.0.get_ref().len() as u64);
        self.0.read(buffer)
    }
}

#[test]
fn every_kind_of_file_streams_past_a_sitemaps_limits() {
    for (start, entry) in [
        ("", "http://a/\n"),
        ("n,url\n", "1,http://a/\n"),
        ("<urlset>", "<url><loc>http://a/</loc></url>"),
        ("<html>", "<a href=http://a/>"),
    ] {
        let endless = io::Read::chain(start.as_bytes(), Endless(Cursor::new(entry)));
        let seeds = read_file(Reader::new("t", endless).unwrap(), None).unwrap();
        assert_eq!(seeds.take(60_000).map_while(Result::ok).count(), 60_000);
    }
}

#[test]
fn arguments_are_told_apart() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("mine.org"), "").unwrap();
    std::fs::create_dir(folder.path().join("example.com")).unwrap();
    let parse = |text| Source::parse(text, folder.path()).unwrap();
    for file in ["seeds.txt", "A.TXT.GZ", "lists/a.org", "./a.org", "/a", "urls", "mine.org"] {
        assert!(parse(file) == Source::File(folder.path().join(file)), "{file}");
    }
    for (text, shown) in [
        ("-", "-"),
        ("example.com", "https://example.com/"),
        ("example.com/list.txt", "https://example.com/list.txt"),
        ("localhost", "http://localhost/"),
        ("wiki:8443/a b", "https://wiki:8443/a%20b"),
        ("http://ann:secret@example.com/", "http://example.com/"),
    ] {
        assert_eq!(parse(text).to_string(), shown);
    }
}

#[test]
fn a_compressed_list_whose_window_does_not_fit_the_limit_is_refused() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let mut encoder = zstd::Encoder::new(&mut file, 1).unwrap();
    encoder.window_log(27).unwrap();
    std::io::Write::write_all(&mut encoder, b"http://a.test/\n").unwrap();
    encoder.finish().unwrap();
    let first = |limit| {
        super::read_within(vec![super::Source::File(file.path().into())], None, limit)
            .next()
            .unwrap()
    };
    assert!(first(256 << 20).err().unwrap().to_string().contains("needs a memory_limit of 51"));
    assert_eq!(first(1 << 30).unwrap().url.as_str(), "http://a.test/");
}
