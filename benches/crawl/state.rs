//! The CPU time of the thread that owns the state, which bounds the cores that one crawl can use.

use std::fs;
use std::path::Path;

use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use crate::contender::{Contender, prepare, runs, work_dir};
use crate::median::median;
use crate::speed;

pub const SCENARIO: &str = "state";

/// The unit of `/proc/PID/stat`, which Linux fixes.
const TICKS_A_SECOND: f64 = 100.0;

/// Microseconds of CPU time a page.
struct Shares {
    state: f64,
    others: f64,
}

/// Returns whether every page was fetched once, or `None` if `name` is another scenario.
pub fn run(name: &str) -> Option<bool> {
    if name != SCENARIO {
        return None;
    }
    println!("\n{name:<22} state µs/page  others µs/page  cores fed");
    Some(["docs", "generated"].map(measure_crawl) == [true; 2])
}

fn measure_crawl(crawl: &str) -> bool {
    let work = work_dir();
    let (mut site, mut contenders) = speed::set_up(crawl, work.path()).unwrap();
    contenders.retain(|contender| matches!(contender.name, "bloomcrawl" | "baseline"));
    let mut shares: Vec<Vec<Shares>> = contenders.iter().map(|_| Vec::new()).collect();
    let mut is_sound = true;
    for _ in runs() {
        for (contender, shares) in contenders.iter().zip(&mut shares) {
            let (state, all) = cpu_seconds(contender, &work.path().join("run"));
            let pages = site.take_coverage();
            is_sound &= pages.fetched > 0 && pages.missed + pages.repeated == 0;
            let a_page = |seconds| seconds * 1e6 / pages.fetched as f64;
            shares.push(Shares { state: a_page(state), others: a_page(all - state) });
        }
    }
    for (Contender { name, .. }, shares) in contenders.iter().zip(&shares) {
        let figures: [fn(&Shares) -> f64; 3] =
            [|it| it.state, |it| it.others, |it| it.others / it.state];
        let [state, others, cores] = figures.map(|figure| median(shares.iter().map(figure)));
        println!("{crawl:<11}{name:<11}{state:>14.2}{others:>16.2}{cores:>11.1}");
    }
    is_sound
}

/// Runs a crawl in `dir`, and returns the CPU time of its main thread and of the whole process.
fn cpu_seconds(contender: &Contender, dir: &Path) -> (f64, f64) {
    let mut command = contender.command();
    prepare(&mut command, dir);
    let mut child = command.spawn().expect("cannot run bloomcrawl");
    // Until it is reaped, a process keeps its main thread's figures and the sum of all threads'.
    let unreaped = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    waitid(WaitId::Pid(Pid::from_child(&child)), unreaped).unwrap();
    let id = child.id();
    let [schedstat, stat] = [format!("task/{id}/schedstat"), "stat".into()]
        .map(|name| fs::read_to_string(format!("/proc/{id}/{name}")).unwrap());
    let number = |word: &str| word.parse::<f64>().unwrap();
    let main = number(schedstat.split(' ').next().unwrap()) / 1e9;
    // User and system time are fields 14 and 15; the second is a name, which may hold spaces.
    let ticks: f64 =
        stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2).map(number).sum();
    let log = fs::read_to_string(dir.join("stderr.txt")).unwrap();
    assert!(child.wait().unwrap().success(), "{log}");
    fs::remove_dir_all(dir).unwrap();
    (main, ticks / TICKS_A_SECOND)
}
