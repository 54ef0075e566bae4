//! Seed files as people keep them, and paths given in the wrong place.

use crate::cli_support::{Folder, Ran};
use crate::files::gzip;
use crate::mock::Mock;

/// `text` with `@` as the site's `host:port`.
fn at(site: &Mock, text: &str) -> String {
    text.replace('@', &site.address().to_string())
}

fn crawl_file(name: &str, contents: impl AsRef<[u8]>) -> Ran {
    let folder = Folder::new();
    folder.write(name, contents);
    folder.run(&format!("crawl {name} -o out --quiet"))
}

#[test]
fn a_table_gives_the_column_that_holds_urls() {
    let site = Mock::page("");
    for (name, table, paths) in [
        ("a.txt", "http://@/about.html,About,Ann\n", "/about.html"),
        ("a.csv", "rank,domain\n1,@\n", "/"),
        ("a.csv", "1,@/a\r\n2,@/b\r\n", "/a /b"),
        ("a.tsv", "Title\tURL\nOne, two\thttp://@/a,b\n", "/a,b"),
        ("a.csv", "Our pages;;\n\nName;Link;Price\n;;\nA;http://@/a;1,5\nB;@/b;2\n", "/a /b"),
        ("a.csv", "url,note\n\"http://@/a,b\",\"two\nlines\"\nhttp://@/c,\n", "/a,b /c"),
    ] {
        assert_eq!(crawl_file(name, at(&site, table)).exits(0).stderr, "", "{table}");
        site.got(paths);
    }
}

#[test]
fn a_row_that_gives_no_seed_or_may_be_cut_is_named() {
    let site = Mock::page("");
    let table = "Pages\r\n\r\nn,url\r\n1,to do\r\n2,@/a\r\n3,\r\n4,@/b,c\r\n5,@/d\r\n";
    let ran = crawl_file("t.csv", at(&site, table)).exits(0).logs("t.csv:4: row skipped");
    let ran = ran.logs("t.csv:6: row skipped").logs("t.csv:7: this row has more cells");
    assert_eq!(ran.stderr.lines().count(), 3, "{ran:?}");
    site.got("/a /b /d");
}

#[test]
fn a_plain_list_keeps_the_commas_in_its_urls() {
    let site = Mock::page("");
    for paths in ["/a,b /c", "/0,1518,1.html /0,1518,2.html", "/?ids=1,2;3", "/a;v=1 /b,c,d"] {
        let list: String = paths.split(' ').map(|path| format!("http://@{path}\n")).collect();
        crawl_file("list.txt", at(&site, &list)).exits(0);
        site.got(paths);
    }
}

#[test]
fn one_of_several_columns_is_chosen_by_a_flag_that_is_remembered() {
    let (site, folder) = (Mock::page(""), Folder::new());
    let table = at(&site, "Old URL,New URL\nhttp://@/old,http://@/new\n");
    folder.write("moves.csv", &table);
    let refused = folder.run("crawl moves.csv -o a").exits(2).logs("--seed-column");
    refused.logs(r#"1 ("Old URL") and 2 ("New URL")"#);
    folder.run("crawl moves.csv -o a --seed-column link").exits(2).logs(r#"no column "link""#);
    folder.run("crawl moves.csv -o a --seed-column 0").exits(2).logs("counted from 1");
    assert!(!folder.path("a").exists());
    folder.run("crawl moves.csv -o a --seed-column 2").exits(0);
    site.got("/new");
    folder.write("moves.csv", table + &at(&site, "http://@/older,http://@/newer\n"));
    folder.run("crawl -o a").exits(0);
    site.got("/newer");

    folder.write("links.csv", at(&site, "from,to\n@/from,@/to\n"));
    folder.run("crawl links.csv --seed-column To").exits(0);
    site.got("/to");
}

#[test]
fn a_sitemap_or_bookmarks_file_gives_its_urls() {
    let site = Mock::page("");
    let sitemap = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<urlset>\
        <url><loc>http://@/a?x=1&amp;y=2</loc></url>\n<url><loc>http://@/b</loc></url></urlset>";
    let bookmarks = "<!DOCTYPE NETSCAPE-Bookmark-file-1>\n<!-- Generated. -->\n\
        <META HTTP-EQUIV=\"Content-Type\" CONTENT=\"text/html; charset=UTF-8\">\n<DL><p>\n\
        <DT><A HREF=\"http://@/a?x=1&amp;y=2\" ICON_URI=\"http://@/icon\">A, b</A>\n\
        <DT><A HREF=\"javascript:void(0)\">Tool</A>\n<DT><A HREF=\"http://@/b\">B</A>\n</DL>";
    for (name, contents) in [
        ("sitemap.xml", at(&site, sitemap).into_bytes()),
        ("sitemap.xml.gz", gzip(at(&site, sitemap))),
        ("bookmarks.html", at(&site, bookmarks).into_bytes()),
    ] {
        crawl_file(name, contents).exits(0);
        site.got("/a?x=1&y=2 /b");
    }
}

#[test]
fn a_path_of_the_wrong_kind_is_refused_with_what_to_do() {
    let (site, folder) = (Mock::page(""), Folder::new());
    folder.write("lists/a.txt", "");
    folder.write("book.xlsx", b"PK\x03\x04\x14\0");
    folder.run(&at(&site, "crawl @ -o done")).exits(0);
    for (line, message) in [
        ("crawl @ -o -", "bloomcrawl export DIR"),
        ("crawl @ -o lists/a.txt", "this is a file"),
        ("crawl @ --set directory=-", "write ./-"),
        ("demo --pages 1 -o -", "write ./-"),
        ("report done --temp-dir -", "write ./-"),
        ("set uniq lists/a.txt --temp-dir -", "write ./-"),
        ("stats -", "write ./-"),
        ("diff done -", "write ./-"),
        ("crawl @ -c -", "cannot come from standard input"),
        ("stats -c -", "cannot come from standard input"),
        ("crawl lists", "lists is a directory; name the seed files in it"),
        ("crawl done", "resume it with: bloomcrawl crawl -o done"),
        ("crawl bookmarks.html", "there is no seed file"),
    ] {
        folder.run(&at(&site, line)).exits(2).logs(message);
    }
    folder.run("crawl book.xlsx").exits(2).logs("save it as CSV");
    assert!(!folder.path("-").exists() && !folder.path("crawls").exists());
    folder.run(&at(&site, "crawl @ -o ./-")).exits(0);
}
