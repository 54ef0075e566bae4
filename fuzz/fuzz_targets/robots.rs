//! The first line is a path and the rest are rules. A verdict names a real line, and does not
//! depend on how lines end.
#![no_main]

use bloomcrawl::parse::Robots;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut lines = input.split(|&byte| byte == b'\n' || byte == b'\r');
    let path = String::from_utf8_lossy(lines.next().unwrap_or_default());
    let lines: Vec<_> = [&b"User-agent: *"[..]].into_iter().chain(lines).collect();
    let robots = Robots::parse(&lines.join(&b"\n"[..]), "bot");
    assert_eq!(Robots::parse(&lines.join(&b"\r\n"[..]), "bot"), robots);
    if let Some(rule) = robots.disallowed_by(&path) {
        let line = lines[rule.line as usize - 1].trim_ascii_start();
        assert!(line[..3].eq_ignore_ascii_case(b"dis"));
    }
    Robots::parse(input, &path).disallowed_by("/a");
});
