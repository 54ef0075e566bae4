//! `bloomcrawl set`, as a user runs it.

use std::io::Write;

use crate::cli_support::{Folder, Ran, await_log, kill, small_web};

#[track_caller]
fn printed(folder: &Folder, line: &str) -> String {
    folder.run(&format!("set {line}")).exits(0).stdout
}

#[test]
fn each_operation_prints_its_keys() {
    let folder = Folder::new();
    folder.write("a", "\u{feff}pear\r\nfig\r\n\r\n \r\napple\r\nfig");
    folder.write("b.zst", zstd::encode_all(&b"fig\nplum\n"[..], 1).unwrap());
    for (line, expected) in [
        ("uniq a b.zst", "apple\nfig\npear\nplum\n"),
        ("uniq a --keep-order", "pear\nfig\napple\n"),
        ("dups a", "fig\n"),
        ("once a", "apple\npear\n"),
        ("count a", "2\tfig\n1\tapple\n1\tpear\n"),
        ("top -n 2 a b.zst", "3\tfig\n1\tapple\n"),
        ("intersect a b.zst", "fig\n"),
        ("subtract a b.zst", "apple\npear\n"),
        ("contains a pear fig", "pear\nfig\n"),
    ] {
        assert_eq!(printed(&folder, line), expected, "{line}");
    }
    assert_eq!(folder.run("set contains a plum fig").exits(1).stdout, "fig\n");
}

#[test]
fn spellings_of_one_key_are_one_key() {
    let folder = Folder::new();
    folder.write("log", "::ffff:10.0.0.2 007 HTTP://A.example:80/%7Ea#x\n");
    folder.write("more", " 10.0.0.2\t+7  http://a.example/~a?utm_source=b\n0:0::1 -1 a.example\n");
    for (options, expected) in [
        ("--keys ip --field 1", "2\t10.0.0.2\n1\t::1\n"),
        ("--keys int --field 2", "2\t7\n1\t-1\n"),
        ("--keys url --field 3", "2\thttp://a.example/~a\n1\thttps://a.example/\n"),
    ] {
        assert_eq!(printed(&folder, &format!("count log more {options}")), expected);
    }
    assert_eq!(printed(&folder, "contains more --keys int --field 2 -1 07"), "-1\n07\n");
    folder.write("prose", "to be  or\tnot\nto be\n");
    assert_eq!(printed(&folder, "dups prose --keys word"), "be\nto\n");
}

#[test]
fn the_first_invalid_line_is_named_or_all_are_counted() {
    let folder = Folder::new();
    folder.write("ids", "1\n".repeat(131_000) + &"9223372036854775808\n".repeat(20_000));
    let ran = folder.run("set uniq ids --keys int").exits(1);
    assert_eq!(ran.logs(r#"ids:131001: "9223372036854775808" is not a signed"#).stdout, "");
    let ran = folder.run("set uniq ids --keys int --skip-invalid").exits(0);
    assert_eq!(ran.logs("passed over 20,000 lines").stdout, "1\n");
    folder.run("set uniq ids --field 2").exits(1).logs("ids:1: there is no field 2");
}

#[test]
fn mistakes_are_named_before_any_work() {
    let folder = Folder::new();
    folder.write("a", "1\n");
    folder.run("set uniq - missing").exits(1).logs("cannot read missing");
    folder.run("set intersect - -").exits(2).logs("only once");
    folder.run("set top a --keep-order").exits(2).logs("--keep-order");
    folder.run("set uniq a --temp-dir missing").exits(2).logs("missing is not a directory");
    folder.run("set contains a 1 x --keys int").exits(2).logs(r#"key 2: "x" is not"#);
}

#[test]
fn a_pipe_gets_exact_bytes_and_may_close_early() {
    let folder = Folder::new();
    let mut child = folder.spawn("set uniq -");
    child.stdin.take().unwrap().write_all(b"caf\xe9\x1b\0\ncaf\xe9\x1b\0\n").unwrap();
    assert_eq!(child.wait_with_output().unwrap().stdout, b"caf\xe9\x1b\0\n");

    let mut child = folder.spawn("set -q uniq -");
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(b"a\n").unwrap();
    assert_eq!(Ran::from(child).exits(0).stderr, "");
}

#[test]
fn a_killed_run_leaves_no_temporary_file() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("spill")).unwrap();
    let mut child = folder.spawn("set uniq - --memory-limit 64MiB --temp-dir spill");
    let mut stdin = child.stdin.take().unwrap();
    // The pipe holds little, so by the end most of these 80 MB have been spilled.
    for number in 0..8000 {
        stdin.write_all(format!("{number:10000}\n").as_bytes()).unwrap();
    }
    await_log(&mut child, "spilled");
    kill(&mut child);
    assert_eq!(std::fs::read_dir(folder.path("spill")).unwrap().count(), 0);
}

#[test]
fn a_crawl_directory_gives_its_fetched_urls() {
    let (folder, web) = (Folder::new(), small_web(20));
    folder.run(&format!("crawl {} -o site", web.seed())).exits(0);
    let exported = folder.run("export site").exits(0).stdout;
    assert!(exported.lines().count() >= 20);
    assert_eq!(printed(&folder, "uniq site --keep-order"), exported);
}
