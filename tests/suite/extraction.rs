//! Extraction as a user meets it: in a crawl, in `export`, and in `extract`.

use std::io::{BufRead, BufReader, Read, Write};

use bloomcrawl::fetch::ErrorCode;
use bloomcrawl::output::Content;
use serde_json::{Value, json};

use crate::cli_support::{Folder, Ran, await_log, kill, small_web};
use crate::files::{edit, gzip};
use crate::inspect_support::json_lines;
use crate::mock::{Mock, html, links, reply, typed};
use crate::mock_crawl::crawl;

const CONFIG: &str = "[output]\nonly = ['/list', '/file']\n\
    [extract]\ntypo = 'h9'\n\
    [items.product]\neach = 'li'\nname = 'h3'\nstock = '.stock'\nlink = 'a@href'\n";

fn shop() -> Mock {
    Mock::new(|path, _| match path {
        "/" => links(["/list", "/file.pdf", "/file.json", "/gone"]),
        "/list" => html(
            "<html lang=en><title>Pens</title><meta name=description content=All><link rel=canonical href=/list>\
             <ul><li><h3>=Red, 2<sup>nd</sup></h3><a href=/></a><li><h3>Blue<br>ink</h3><p class=stock>-3</ul>",
        ),
        "/file.pdf" => typed("application/pdf", "%PDF"),
        "/file.json" => {
            typed("application/json", gzip("{\"é\": 1}")).header("Content-Encoding", "gzip")
        }
        _ => reply(404, ""),
    })
}

fn crawled_shop() -> (Mock, Folder, Ran) {
    let (site, folder) = (shop(), Folder::new());
    folder.write("crawl.toml", CONFIG);
    let flags = "-o out --content markdown --metadata --warc --stdout";
    let ran = folder.run(&format!("crawl {} {flags}", site.url("/"))).exits(0);
    (site, folder, ran)
}

#[test]
fn items_are_exported_as_rows_and_what_matched_nothing_is_named() {
    let (site, folder, ran) = crawled_shop();
    let ran = ran.logs("extract.typo matched nothing in 1 page").logs("items.product.stock (1)");
    let ran = ran.logs("No content from 1 body of another type: application/pdf (1)");
    assert_eq!(ran.stdout, std::fs::read_to_string(folder.path("out/pages.jsonl")).unwrap());
    assert_eq!(json_lines(&ran.stdout)[0].get("content"), None, "output.only leaves the seed out");

    let (list, root) = (site.url("/list"), site.url("/"));
    assert_eq!(
        folder.run("export out --items product").exits(0).stdout,
        format!("url,name,stock,link\n{list},\"'=Red, 2nd\",,{root}\n{list},\"Blue\nink\",-3,\n")
    );
    let rows = json_lines(&folder.run("export out --items product --format jsonl").stdout);
    assert_eq!(
        rows[1],
        json!({"url": list.as_str(), "name": "Blue\nink", "stock": "-3", "link": null})
    );
    folder.run("export out --items pens").exits(2).logs("it has product");
    folder.run("crawl -o out --set items.product.name=h2").exits(2).logs("items");
    folder.run("crawl -o out").exits(0).logs("extract.typo matched nothing in 1 page");
}

#[test]
fn export_gives_every_key_of_a_record() {
    let (_site, folder, ran) = crawled_shop();
    let mut exported = json_lines(&folder.run("export out --format jsonl").stdout);
    exported.iter_mut().for_each(|row| {
        assert_eq!(row.as_object_mut().unwrap().remove("state").unwrap(), "fetched")
    });
    assert_eq!(exported, json_lines(&ran.stdout));
    folder
        .run("export out --keys lang,metadata.description,status")
        .exits(0)
        .prints("\nen,All,200\n");
    folder
        .run("export out --keys all")
        .prints(",content_hash,")
        .prints(",content,")
        .prints(",fields.typo\n");
    folder.run("export out --keys body").exits(2).logs("no key \"body\"");
}

#[test]
fn a_selector_that_matches_nothing_is_named_while_the_crawl_runs() {
    let (site, folder) = (small_web(5000), Folder::new());
    let mut child =
        folder.spawn(&format!("crawl {} -o out --delay 10ms --set extract.typo=h9", site.seed()));
    assert!(await_log(&mut child, "extract.typo has matched nothing").ends_with("so far"));
    kill(&mut child);
}

#[test]
fn bad_items_and_selectors_are_refused_before_the_crawl() {
    let folder = Folder::new();
    for (setting, problem) in [
        ("items.a.name=h3", "items.a needs `each`"),
        ("items.a.each=li", "at least one field"),
        ("items.a=li", "expected a table"),
        ("items.a.each=li>", "not a valid CSS selector"),
        ("output.select=a@href", "not a valid CSS selector"),
        ("item.a.each=li", "did you mean items?"),
    ] {
        folder
            .run(&format!("crawl http://127.0.0.1:9/ -o out --set {setting}"))
            .exits(2)
            .logs(problem);
    }
    assert!(!folder.path("out").exists());
}

#[test]
fn extract_gives_from_the_archive_what_the_crawl_gave() {
    let (site, folder, ran) = crawled_shop();
    let requests = site.requests().len();
    let without_crawl = |mut record: Value| {
        for key in ["depth", "referrer", "elapsed_ms", "elapsed_us", "fetched_at"] {
            record.as_object_mut().unwrap().remove(key);
        }
        record
    };
    let wanted = json_lines(&ran.stdout).into_iter().filter(|it| it.get("content").is_some());
    let wanted: Vec<Value> = wanted.map(without_crawl).collect();
    // What a kill left past the last checkpoint is not read.
    edit(&folder.path("out/warc/00000.warc.gz"), |bytes| bytes.extend(b"\x1f\x8b\x08"));
    let again = folder
        .run("extract out --content markdown --metadata")
        .exits(0)
        .logs("extract.typo matched nothing");
    assert_eq!(
        json_lines(&again.stdout).into_iter().map(without_crawl).collect::<Vec<_>>(),
        wanted
    );
    assert_eq!((wanted.len(), site.requests().len()), (2, requests));
}

/// Records of 40 kB that do not compress, each of which holds what looks like another record.
fn archive(compress: fn(Vec<u8>) -> Vec<u8>) -> Vec<u8> {
    let record = |url: &str, body: &[u8]| {
        let block = [b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n", body].concat();
        let head = format!(
            "WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: <{url}>\r\nContent-Length: {}\r\n\r\n",
            block.len()
        );
        compress([head.as_bytes(), &block, b"\r\n\r\n"].concat())
    };
    let noise =
        (0..5000u64).flat_map(|n| twox_hash::XxHash3_64::oneshot(&n.to_le_bytes()).to_le_bytes());
    let noise: Vec<u8> = noise.filter(|&byte| byte != b'<').collect();
    let decoy = record("http://decoy.test/", b"decoy");
    let page = |n| {
        record(
            &format!("http://a.test/{n}"),
            &[format!("{n}<script>").as_bytes(), &noise, &decoy].concat(),
        )
    };
    (0..100).flat_map(page).collect()
}

#[test]
fn extract_reads_each_record_of_a_warc_file_once_and_in_order() {
    let folder = Folder::new();
    let stored = |bytes: Vec<u8>| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
        encoder.write_all(&bytes).and_then(|()| encoder.finish()).unwrap()
    };
    let contents = |ran: Ran| {
        json_lines(&ran.stdout)
            .iter()
            .map(|it| it["content"].as_str().unwrap().parse().unwrap())
            .collect::<Vec<u32>>()
    };
    let all = Vec::from_iter(0..100);
    for bytes in
        [archive(|bytes| bytes), archive(stored), archive(gzip), gzip(archive(|bytes| bytes))]
    {
        folder.write("a.warc", &bytes);
        assert_eq!(contents(folder.run("extract a.warc").exits(0)), all);
        let mut piped = folder.spawn("extract -");
        let mut stdin = piped.stdin.take().unwrap();
        folder.write("cut.warc", &bytes[..bytes.len() / 200 * 101]);
        let writer = std::thread::spawn(move || stdin.write_all(&bytes).unwrap());
        assert_eq!(contents(Ran::from(piped).exits(0)), all);
        writer.join().unwrap();
        let cut = folder.run("extract cut.warc a.warc").exits(1).logs("cannot read cut.warc");
        assert_eq!(contents(cut), [&all[..50], &all].concat());
    }
}

#[test]
fn extract_reads_html_files_and_names_what_it_cannot() {
    let folder = Folder::new();
    folder.write("site/b c/a.html", b"<meta charset=koi8-r><a href=../z.htm>\xcd\xc9\xd2</a>");
    folder.write("site/z.htm", "<p>z\u{202e}");
    folder.write("site/logo.png", b"\x89PNG");
    let ran = folder
        .run("extract site --content markdown --base-url https://a.test/docs")
        .exits(0)
        .prints("z\\u202e");
    let pages = json_lines(&ran.stdout);
    assert_eq!((pages.len(), &pages[0]["url"]), (2, &json!("https://a.test/docs/b%20c/a.html")));
    assert_eq!(pages[0]["content"], "[мир](https://a.test/docs/z.htm)");
    folder.run("extract site/z.htm").exits(0).prints("\"url\":\"file:///");
    folder.run("extract site/logo.png").exits(1).logs("neither WARC nor HTML");
    folder.run("extract https://a.test/").exits(2).logs("fetches nothing");
    let web = small_web(1);
    folder.run(&format!("crawl {} -o out", web.seed())).exits(0);
    folder.run("extract out").exits(1).logs("no archive");
}

#[test]
fn a_closed_pipe_saves_and_stops_the_crawl() {
    let (web, folder) = (small_web(500), Folder::new());
    let mut child =
        folder.spawn(&format!("crawl {} -o out --stdout --content html --delay 20ms", web.seed()));
    let mut first = String::new();
    BufReader::new(child.stdout.take().unwrap().take(1 << 20)).read_line(&mut first).unwrap();
    assert_eq!(json_lines(&first)[0]["url"], web.seed().as_str());
    Ran::from(child).exits(0).logs("Stdout was closed").logs("The state is saved");
    assert_eq!(folder.stats("out")["status"], "interrupted");
    folder.run("crawl -o out --delay 0s").exits(0);
    assert_eq!(web.tally().never, 0);
}

#[test]
fn text_bodies_have_content_and_link_headers_are_followed() {
    let long = "word ".repeat(40_000);
    let site = Mock::new(move |path, _| match path {
        "/" => {
            typed("application/json", "[1]").header("Link", "</prev>; rel=prev, </2>; rel=\"next\"")
        }
        "/2" => typed("text/markdown; charset=latin1", b"# \xe9").header("Link", "<3>; rel=next"),
        _ => typed("text/plain", &long),
    });
    let crawled = crawl(site.url("/"), |options| options.output.main = true);
    site.got("/ /2 /3");
    let lengths = crawled.pages.iter().map(|page| page.content.as_ref().unwrap().len());
    assert_eq!(lengths.collect::<Vec<_>>(), [3, 4, 200_000]);
}

#[test]
fn a_page_too_large_for_a_tree_still_gets_its_text() {
    let site = Mock::page("<p>two words</p><script>no</script>".repeat(60_000));
    let crawled = crawl(site.url("/"), |options| {
        (options.output.content, options.memory_limit) = (Content::Markdown, 64 << 20);
    });
    let page = crawled.page("/");
    assert_eq!(page.error, Some(ErrorCode::PageTooLarge));
    assert!(page.content == Some(["two words"; 60_000].join("\n\n")), "{:?}", page.message);
}
