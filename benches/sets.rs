//! `bloomcrawl set` beside DuckDB and GNU sort, and at scale. Every answer is checked.
//!
//! `cargo bench --bench sets -- [top|count|uniq|intersect|tenfold|ints]...`
//! Needs GNU time and coreutils, `duckdb` for python3, and 20 GB of disk for `tenfold`.

#[path = "crawl/median.rs"]
mod median;

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use median::median;

const BLOOMCRAWL: &str = env!("CARGO_BIN_EXE_bloomcrawl");
const SET: &str = r#""$BLOOMCRAWL" set -q --memory-limit 256MiB --temp-dir ."#;
const SORT: &str = "sort -u -S 256M -T .";
const LINES: u64 = 20_000_000;

fn main() -> io::Result<()> {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("sets");
    std::fs::create_dir_all(&dir)?;
    std::env::set_current_dir(dir)?;
    let mut cases: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    if cases.is_empty() {
        cases = ["top", "count", "uniq", "intersect"].map(String::from).into();
    }
    for case in cases {
        match &case[..] {
            "tenfold" => tenfold()?,
            "ints" => ints()?,
            _ => side_by_side(&case)?,
        }
    }
    Ok(())
}

fn side_by_side(case: &str) -> io::Result<()> {
    write_urls("urls", 0..LINES, LINES)?;
    write_urls("a", 0..LINES / 2, LINES)?;
    write_urls("b", LINES / 2..LINES, LINES)?;
    let (inputs, peer, command) = match case {
        "top" => ("urls", "DuckDB", duckdb("LIMIT 10")),
        "count" => ("urls", "DuckDB", duckdb("")),
        "uniq" => ("urls", "GNU sort", format!("{SORT} urls > theirs")),
        "intersect" => {
            ("a b", "GNU sort", format!("{SORT} a > sorted; {SORT} b | comm -12 sorted - > theirs"))
        }
        _ => return Err(io::Error::other(format!("there is no case {case}"))),
    };
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        shell(&format!("rm -f ours theirs sorted; sync; cat {inputs} > /dev/null")).status()?;
        ours.push(time(case, &format!("{SET} {case} {inputs} > ours"))?);
        shell("sync").status()?;
        theirs.push(time(&format!("{case}, {peer}"), &command)?);
    }
    let (ours, theirs) = (median(ours), median(theirs));
    let in_order = if peer == "DuckDB" { "cat" } else { "sort -S 2G -T ." };
    assert!(shell(&format!("{in_order} ours | cmp - theirs")).status()?.success());
    println!("{case}: the same answer, {:.1} times as fast as {peer}", theirs / ours);
    Ok(())
}

fn duckdb(limit: &str) -> String {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    format!(
        r#"python3 -c "import duckdb; duckdb.sql('''
        SET memory_limit = '256MiB'; SET threads = {threads}; SET temp_directory = 'duckdb';
        SET preserve_insertion_order = false; SET enable_progress_bar = false;
        COPY (SELECT count(*) AS n, url
              FROM read_csv('urls', columns = {{'url': 'VARCHAR'}}, header = false, auto_detect = false)
              GROUP BY url ORDER BY n DESC, url {limit})
        TO 'theirs' (HEADER false, DELIMITER '\t')''')""#
    )
}

/// Both inputs are read from the disk, since the page cache may hold one and not the other.
fn tenfold() -> io::Result<()> {
    let inputs = [("urls", LINES, 5), ("urls-tenfold", 10 * LINES, 3)];
    let [once, tenfold] = inputs.map(|(name, lines, runs)| {
        write_urls(name, 0..lines, lines)?;
        let run = |_| {
            assert!(
                shell(&format!("dd if={name} iflag=nocache count=0 status=none"))
                    .status()?
                    .success()
            );
            time(&format!("top of {lines} lines"), &format!("{SET} top {name} > ours"))
        };
        let seconds = (0..runs).map(run).collect::<io::Result<Vec<_>>>()?;
        assert_eq!(std::fs::read_to_string("ours")?, top_ten(lines));
        io::Result::Ok(median(seconds))
    });
    println!("ten times the input takes {:.1} times as long", tenfold? / once?);
    Ok(())
}

fn top_ten(lines: u64) -> String {
    let mut counts = vec![0_u8; lines as usize / 2];
    (0..lines).for_each(|line| counts[draw(line, lines) as usize] += 1);
    let mut best: Vec<_> = (0..).zip(counts).filter(|&(_, count)| count >= 10).collect();
    best.sort_by_cached_key(|&(page, count)| (std::cmp::Reverse(count), url(page)));
    best[..10].iter().map(|&(page, count)| format!("{count}\t{}\n", url(page))).collect()
}

/// Four billion scattered 32-bit integers, of which half a billion are repeats.
fn ints() -> io::Result<()> {
    const COUNT: u64 = 4_000_000_000;
    const DISTINCT: u64 = 3_500_000_000;
    const FACTOR: u32 = 0x9e37_79b1;
    const INVERSE: u32 = 0x0e8b_2f51;
    const _: () = assert!(FACTOR.wrapping_mul(INVERSE) == 1);

    let command = r#""$BLOOMCRAWL" set uniq --keys int --memory-limit 600MiB --temp-dir . -"#;
    let mut child = timed(command).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut input = BufWriter::with_capacity(1 << 16, child.stdin.take().expect("it is piped"));
    let mut decimal = itoa::Buffer::new();
    for index in (0..DISTINCT).chain(0..COUNT - DISTINCT) {
        input.write_all(decimal.format((index as u32).wrapping_mul(FACTOR)).as_bytes())?;
        input.write_all(b"\n")?;
    }
    drop(input.into_inner()?);

    let mut output = BufReader::with_capacity(1 << 16, child.stdout.take().expect("it is piped"));
    let mut expected = (0..=u32::MAX).filter(|n| u64::from(n.wrapping_mul(INVERSE)) < DISTINCT);
    let (mut text, mut read) = (Vec::new(), Vec::new());
    loop {
        text.clear();
        for number in expected.by_ref().take(4096) {
            text.extend_from_slice(decimal.format(number).as_bytes());
            text.push(b'\n');
        }
        if text.is_empty() {
            break;
        }
        read.resize(text.len(), 0);
        io::Read::read_exact(&mut output, &mut read)?;
        assert!(read == text);
    }
    assert!(output.fill_buf()?.is_empty() && child.wait()?.success());
    report("uniq of four billion integers, every line right").map(drop)
}

/// Writes `lines` of a list of `total` lines, unless the file is there.
fn write_urls(name: &str, lines: std::ops::Range<u64>, total: u64) -> io::Result<()> {
    if Path::new(name).exists() {
        return Ok(());
    }
    let mut out = BufWriter::with_capacity(1 << 20, File::create("unfinished")?);
    lines.into_iter().try_for_each(|line| writeln!(out, "{}", url(draw(line, total))))?;
    out.into_inner()?.sync_all()?;
    std::fs::rename("unfinished", name)
}

/// One of half as many pages as there are lines, so that 43% of the lines are distinct.
fn draw(line: u64, lines: u64) -> u64 {
    mix(line) % (lines / 2)
}

fn url(page: u64) -> String {
    let (host, section) = (mix(!page) % 5000, page % 97);
    format!("https://www.site{host}.example.com/section/{section}/article-{page:08}.html")
}

/// SplitMix64.
fn mix(number: u64) -> u64 {
    let mut bits = number.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

fn shell(script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).env("LC_ALL", "C").env("BLOOMCRAWL", BLOOMCRAWL);
    shell
}

fn timed(script: &str) -> Command {
    let mut shell = shell(r#"env time -f '%e %U %S %M' -o "$TIMES" sh -ec "$SCRIPT""#);
    shell.env("SCRIPT", script).env("TIMES", times_file());
    shell
}

fn times_file() -> String {
    format!("times-{}", std::process::id())
}

/// Runs `script` and returns its wall time in seconds.
fn time(label: &str, script: &str) -> io::Result<f64> {
    assert!(timed(script).status()?.success(), "{label} failed");
    report(label)
}

fn report(label: &str) -> io::Result<f64> {
    let times = std::fs::read_to_string(times_file())?;
    std::fs::remove_file(times_file())?;
    let figures: Vec<f64> = times.split_whitespace().flat_map(str::parse).collect();
    let [wall, user, system, peak_kib] = figures[..] else { return Err(io::Error::other(times)) };
    println!("{label}: {wall:.2} s, {:.2} s of CPU, {:.0} MiB", user + system, peak_kib / 1024.0);
    Ok(wall)
}
