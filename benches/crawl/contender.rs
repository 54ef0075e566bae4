//! The programs that are measured, and the measuring.

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;
use std::{env, fs};

use bloomcrawl::seeds::{self, Source};
use bloomcrawl::{Crawl, Options};

const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers");

/// A command line. It runs in an empty directory, beside `../seeds.txt` and `../ca.pem`.
pub struct Contender {
    pub name: &'static str,
    program: OsString,
    args: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
    pub peak_mib: f64,
    pub succeeded: bool,
}

/// One item for each time that a contender is to run.
pub fn runs() -> Range<u32> {
    0..env::var("RUNS").map_or(3, |runs| runs.parse().expect("RUNS is a number"))
}

pub fn is_wanted(name: &str) -> bool {
    env::var("ONLY").map_or(true, |only| only.split(',').any(|wanted| wanted == name))
}

pub fn work_dir() -> tempfile::TempDir {
    let parent = env::var_os("WORK").map_or(env!("CARGO_TARGET_TMPDIR").into(), PathBuf::from);
    tempfile::tempdir_in(parent).expect("cannot create a directory to work in")
}

/// Removes a [`work_dir`], unless `KEEP` is set.
pub fn finish_with(work: tempfile::TempDir) {
    if env::var_os("KEEP").is_some() {
        println!("  kept in {}", work.keep().display());
    }
}

/// Builds the driver, which needs the network, and returns its path.
pub fn build_spider() -> OsString {
    env::var_os("SPIDER").unwrap_or_else(|| {
        let dir = Path::new(PEERS).join("spider");
        if is_wanted("spider") {
            let built =
                Command::new("cargo").args(["build", "--release"]).current_dir(&dir).status();
            assert!(built.is_ok_and(|status| status.success()), "cannot build the spider driver");
        }
        dir.join("target/release/spider-driver").into()
    })
}

/// The argument that makes the benchmark [`read_stream`] and do nothing else.
pub const STREAM: &str = "read-stream";

pub fn read_stream() -> ExitCode {
    let mut options = Options::new("crawl");
    options.politeness.host_concurrency = 64;
    let seeds = seeds::read(vec![Source::File("../seeds.txt".into())]);
    let mut pages = Crawl::open(options).unwrap().stream(seeds).unwrap();
    let received = pages.blocking().count() as u64;
    assert_eq!(received, pages.finish_blocking().unwrap().pages);
    ExitCode::SUCCESS
}

/// Makes `dir` ready for a measured run of `command`.
pub fn prepare(command: &mut Command, dir: &Path) {
    fs::create_dir_all(dir).unwrap();
    let log = fs::File::create(dir.join("stderr.txt")).unwrap();
    command.current_dir(dir).stdout(Stdio::null()).stderr(log);
    // What the last contender wrote and deleted would otherwise be paid for by this one.
    rustix::fs::sync();
}

impl Contender {
    fn new(name: &'static str, program: impl Into<OsString>, args: &str) -> Self {
        Self {
            name,
            program: program.into(),
            args: args.split_whitespace().map(String::from).collect(),
        }
    }

    pub fn bloomcrawl_command(args: &str) -> Self {
        let program = env::var_os("BLOOMCRAWL").unwrap_or(env!("CARGO_BIN_EXE_bloomcrawl").into());
        Self::new("bloomcrawl", program, args)
    }

    pub fn bloomcrawl(flags: &str) -> Self {
        Self::bloomcrawl_command(&format!("crawl ../seeds.txt -o crawl {flags}"))
    }

    /// The same command line for the binary that `BASELINE` names, if it names one.
    pub fn baseline(&self) -> Option<Self> {
        let program = std::path::absolute(env::var_os("BASELINE")?).expect("BASELINE is a path");
        Some(Self { name: "baseline", program: program.into(), args: self.args.clone() })
    }

    /// The library's page stream, in a process of its own.
    pub fn library() -> Self {
        Self::new("library", env::current_exe().unwrap(), STREAM)
    }

    pub fn wget2(threads: u32, flags: &str) -> Self {
        let args =
            format!("-q -r -l 0 --max-threads={threads} --delete-after -i ../seeds.txt {flags}");
        Self::new("wget2", "wget2", &args)
    }

    pub fn wget_warc() -> Self {
        Self::new("wget", "wget", "-q -r -l inf --delete-after --warc-file=archive -i ../seeds.txt")
    }

    pub fn spider(concurrency: u32) -> Self {
        Self::new(
            "spider",
            env::var_os("SPIDER").unwrap_or_default(),
            &format!("../seeds.txt {concurrency}"),
        )
    }

    pub fn scrapy(seed: &str) -> Self {
        let mut scrapy =
            Self::new("scrapy", "scrapy", &format!("runspider -a seed={seed} -o fields.jsonl"));
        scrapy.args.push(format!("{PEERS}/scrapy_fields.py"));
        scrapy
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args);
        command
    }

    /// Runs it in `dir`. Whether a crawler did the job is for the server's count to say.
    pub fn measure(&self, dir: &Path) -> Cost {
        let mut time = Command::new("time");
        time.args(["-f", "%U %S %M", "-o", "usage.txt"]).arg(&self.program).args(&self.args);
        prepare(time.env("LINKS_VISITED_MEMORY_LIMIT", "1000000000"), dir);
        let started = Instant::now();
        let status = time.status().expect("cannot run GNU time");
        let wall = started.elapsed().as_secs_f64();
        let usage = fs::read_to_string(dir.join("usage.txt")).unwrap();
        let numbers =
            usage.lines().last().unwrap().split(' ').map(|number| number.parse().unwrap());
        let [user, system, peak_kib] = numbers.collect::<Vec<f64>>()[..] else {
            panic!("time said {usage}")
        };
        Cost { wall, cpu: user + system, peak_mib: peak_kib / 1024.0, succeeded: status.success() }
    }
}
