//! bloomcrawl beside other crawlers, and inside its memory limit. `docs/performance.md` has the results.
//!
//! `cargo bench --bench crawl -- [SCENARIO...]`
//!
//! With no scenario it runs all those of `speed`. It needs Linux, GNU time, `unshare`, `mount`, `ip` and the
//! peers. Everything runs in a network namespace that has only loopback.
//!
//! | variable | meaning |
//! | --- | --- |
//! | `RUNS` | runs of each contender, of which the median is reported (3) |
//! | `ONLY` | the contenders to run, by name |
//! | `BLOOMCRAWL`, `SPIDER` | the binaries to measure, in place of building them |
//! | `BASELINE` | another bloomcrawl binary, which takes turns with the first in all but the memory and commands scenarios |
//! | `HOSTS`, `LIMIT` | the hosts of a rough web, and the seconds after which a run on it is cut off |
//! | `WORK` | where crawls are written |
//! | `KEEP` | if set, a memory, commands or rough scenario leaves its crawl there |

mod commands;
mod contender;
mod distance;
mod median;
mod memory;
mod relay;
mod robots;
mod rough;
mod shop;
mod site;
mod speed;
mod state;

use std::env;
use std::process::ExitCode;

use bloomcrawl::practice::in_namespace;

const ISOLATED: &str = "BENCH_ISOLATED";

fn main() -> ExitCode {
    let names: Vec<String> = env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    if names == [contender::STREAM] {
        return contender::read_stream();
    }
    if env::var_os(ISOLATED).is_none() {
        let status = in_namespace(env::current_exe().unwrap())
            .args(env::args_os().skip(1))
            .envs([(ISOLATED, "1".into()), ("SPIDER", contender::build_spider())])
            .status();
        return u8::from(!status.expect("cannot run unshare").success()).into();
    }
    // Otherwise the server stops, in the first contender's time, whenever its descriptor table doubles.
    _ = rustix::io::fcntl_dupfd_cloexec(std::io::stderr(), 16_384);
    let names = if names.is_empty() { speed::SCENARIOS.map(String::from).into() } else { names };
    let mut all_sound = true;
    for name in &names {
        let kinds = [
            speed::run,
            rough::run,
            distance::run,
            robots::run,
            state::run,
            memory::run,
            commands::run,
        ];
        let Some(sound) = kinds.iter().find_map(|run| run(name)) else {
            let known = [
                &speed::SCENARIOS[..],
                &rough::SCENARIOS,
                &[distance::SCENARIO, robots::SCENARIO, state::SCENARIO],
                &memory::SCENARIOS,
                &commands::SCENARIOS,
            ]
            .concat();
            eprintln!("no scenario {name}; there are {}", known.join(", "));
            return ExitCode::FAILURE;
        };
        all_sound &= sound;
    }
    u8::from(!all_sound).into()
}
