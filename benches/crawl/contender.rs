//! The programs that are measured, and the measuring.

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use bloomcrawl::output::Page;
use bloomcrawl::seeds::{self, Source};
use bloomcrawl::{Crawl, Options};
use rustix::process::{Pid, Signal, kill_process};

const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers");

/// A command line. It runs in an empty directory, below the files of `site::write_inputs`.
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
    pub started: Instant,
    pub status: ExitStatus,
    /// Whether the benchmark killed it.
    pub was_stopped: bool,
}

/// One item for each time that a contender is to run.
pub fn runs() -> Range<u32> {
    0..env::var("RUNS").map_or(3, |runs| runs.parse().expect("RUNS is a number"))
}

fn is_wanted(name: &str) -> bool {
    env::var("ONLY").map_or(true, |only| only.split(',').any(|wanted| wanted == name))
}

/// Adds the baseline after the first contender, which is bloomcrawl, and keeps those that are wanted.
pub fn line_up(contenders: &mut Vec<Contender>) {
    if let Some(baseline) = contenders[0].baseline() {
        contenders.insert(1, baseline);
    }
    contenders.retain(|contender| is_wanted(contender.name));
}

/// The whole records of the crawl that bloomcrawl left in `dir`, if it was bloomcrawl that ran.
pub fn records(dir: &Path) -> Option<Vec<Page>> {
    let crawl = dir.join("crawl");
    let text = crawl.exists().then(|| fs::read(crawl.join("pages.jsonl")).unwrap_or_default())?;
    Some(serde_json::Deserializer::from_slice(&text).into_iter().map_while(Result::ok).collect())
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
    fn baseline(&self) -> Option<Self> {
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

    /// With a second between the pages of each site.
    pub fn polite_spider(sites_at_once: u32) -> Self {
        let mut spider = Self::spider(sites_at_once);
        spider.args.push("../ca.pem".into());
        spider
    }

    pub fn curl(flags: &str) -> Self {
        Self::new("curl", "curl", &format!("-q -s -K ../curl.txt {flags}"))
    }

    /// With 1,000 requests at once, 500 threads for lookups and robots.txt obeyed.
    pub fn scrapy_hosts(flags: &str) -> Self {
        let args = format!(
            "runspider -a seeds=../seeds.txt -s CONCURRENT_REQUESTS=1000 \
             -s REACTOR_THREADPOOL_MAXSIZE=500 -s ROBOTSTXT_OBEY=1 -s COOKIES_ENABLED=0 \
             -s LOG_LEVEL=CRITICAL -s TELNETCONSOLE_ENABLED=0 -s REMOTE_CONTROL_ENABLED=0 {flags}"
        );
        let mut scrapy = Self::new("scrapy", "scrapy", &args);
        scrapy.args.push(format!("{PEERS}/scrapy_hosts.py"));
        scrapy
    }

    pub fn scrapy(spider: &str, seed: &str) -> Self {
        let mut scrapy =
            Self::new("scrapy", "scrapy", &format!("runspider -a seed={seed} -o fields.jsonl"));
        scrapy.args.push(format!("{PEERS}/scrapy_{spider}.py"));
        scrapy
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args);
        command
    }

    /// Runs it in `dir`. Whether a crawler did the job is for the server's count to say.
    pub fn measure(&self, dir: &Path) -> Cost {
        self.time(dir, &[], |mut time, _| (time.wait().unwrap(), false))
    }

    /// Like `measure`, but kills it once `should_stop`, which is told how long it has run.
    pub fn measure_until(&self, dir: &Path, mut should_stop: impl FnMut(Duration) -> bool) -> Cost {
        let note_id = ["sh", "-c", "echo $$ > pid && exec \"$@\"", "sh"];
        self.time(dir, &note_id, |mut time, started| {
            let (report, ended) = mpsc::channel();
            thread::spawn(move || report.send(time.wait().unwrap()));
            loop {
                match ended.recv_timeout(Duration::from_millis(100)) {
                    Err(RecvTimeoutError::Timeout) if should_stop(started.elapsed()) => break,
                    Err(RecvTimeoutError::Timeout) => {}
                    status => return (status.unwrap(), false),
                }
            }
            let id = fs::read_to_string(dir.join("pid")).unwrap().trim().parse().unwrap();
            let was_stopped = kill_process(Pid::from_raw(id).unwrap(), Signal::KILL).is_ok();
            (ended.recv().unwrap(), was_stopped)
        })
    }

    /// `wait` returns the exit status, and whether it had to kill the program.
    fn time(
        &self,
        dir: &Path,
        wrapper: &[&str],
        wait: impl FnOnce(Child, Instant) -> (ExitStatus, bool),
    ) -> Cost {
        let mut time = Command::new("time");
        time.args(["-f", "%U %S %M", "-o", "usage.txt"]).args(wrapper);
        time.arg(&self.program).args(&self.args);
        prepare(time.env("LINKS_VISITED_MEMORY_LIMIT", "1000000000"), dir);
        let started = Instant::now();
        let (status, was_stopped) = wait(time.spawn().expect("cannot run GNU time"), started);
        let wall = started.elapsed().as_secs_f64();
        let usage = fs::read_to_string(dir.join("usage.txt")).unwrap();
        let numbers =
            usage.lines().last().unwrap().split(' ').map(|number| number.parse().unwrap());
        let [user, system, peak_kib] = numbers.collect::<Vec<f64>>()[..] else {
            panic!("time said {usage}")
        };
        Cost { wall, cpu: user + system, peak_mib: peak_kib / 1024.0, started, status, was_stopped }
    }
}
