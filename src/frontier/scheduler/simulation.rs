//! Days of crawling on a simulated clock, against hosts that fail in every way.

use std::collections::HashMap;
use std::net::IpAddr;

use twox_hash::XxHash3_64;

use super::*;
use crate::frontier::request::RobotsAnswer;
use crate::frontier::{Delay, Witness};
use crate::parse::Robots;

const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3600);
const URLS_A_HOST: u64 = 4;
const WORKERS: usize = 200;
const LOOKUPS: usize = 20;
const RETRIES: u32 = 2;
const ADDRESS_CONCURRENCY: u32 = 3;
/// When nothing at all can be reached.
const OUTAGE: std::ops::Range<Duration> = Duration::from_secs(100)..Duration::from_secs(400);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Healthy,
    CrawlDelay(Duration),
    /// The user has chosen a delay of hours.
    Chosen(Duration),
    /// It refuses everything once it has served a page.
    Banning,
    /// It refuses all pages but its first.
    MembersOnly,
    /// robots.txt is that of the next host.
    RobotsElsewhere,
    NoSuchName,
    Private,
    Refusing,
    /// A third of its requests time out.
    Flaky,
    /// Half of its answers are 429 with this `Retry-After`.
    Limiting(Duration),
}

/// What a server has seen and said.
#[derive(Default)]
struct Server {
    last_request: Option<Duration>,
    paused_until: Duration,
    in_flight: u32,
    sent_robots: bool,
    sent_page: bool,
}

enum Event {
    Lookup(HostId),
    Robots(ScheduledRequest, RobotsJob),
    BanCheck(ScheduledRequest, BanCheck),
    Page(ScheduledRequest, Task),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    Fetched,
    Refused,
    Failed,
    Skipped(Reason),
}

struct Simulation {
    seed: u64,
    hosts: u64,
    scheduler: Scheduler,
    now: Duration,
    /// By their time, and then by the order in which they were made.
    events: BTreeMap<(Duration, u64), Event>,
    jobs: u64,
    lookups: usize,
    servers: HashMap<u64, Server>,
    connections: HashMap<IpAddr, u32>,
    endings: Vec<Option<Ending>>,
}

fn url(id: UrlId) -> String {
    format!("http://h{}.test/{}", id.0 / URLS_A_HOST, id.0 % URLS_A_HOST)
}

fn number_of(authority: &str) -> u64 {
    authority[1..authority.len() - ".test".len()].parse().unwrap()
}

/// Ten hosts share each.
fn address(host: u64) -> IpAddr {
    std::net::Ipv4Addr::from((1 << 24) + host as u32 / 10).into()
}

fn draw(seed: u64, about: u64, salt: u64, below: u64) -> u64 {
    XxHash3_64::oneshot_with_seed(seed, bytemuck::bytes_of(&[about, salt])) % below
}

fn kind(seed: u64, host: u64) -> Kind {
    let up_to = |below| draw(seed, host, 1, below) as u32;
    match draw(seed, host, 0, 24) {
        0 => Kind::CrawlDelay(HOUR / 4 * up_to(9)),
        1 => Kind::CrawlDelay(SECOND * 5),
        2 => Kind::RobotsElsewhere,
        3..5 => Kind::NoSuchName,
        5 => Kind::Private,
        6..8 => Kind::Refusing,
        8..11 => Kind::Flaky,
        11..13 => Kind::Limiting(SECOND * up_to(4000)),
        13 => Kind::Chosen(HOUR * (1 + up_to(30))),
        14 => Kind::Banning,
        15 => Kind::MembersOnly,
        _ => Kind::Healthy,
    }
}

impl Simulation {
    fn new(seed: u64, hosts: u64) -> Self {
        let table = |host| {
            let Kind::Chosen(delay) = kind(seed, host) else { return None };
            let pace = HostPace { delay: Some(Delay::Fixed(delay)), concurrency: None };
            Some((format!("h{host}.test"), pace))
        };
        let settings = SchedulerSettings {
            politeness: PolitenessOptions {
                address_concurrency: ADDRESS_CONCURRENCY,
                ..Default::default()
            },
            hosts: (0..hosts).filter_map(table).collect(),
            retries: RetryPolicy { retries: RETRIES },
            max_pages_per_host: None,
            sitemaps: false,
            is_resolved_by_proxy: Box::new(|_, _| false),
        };
        // Too few for all, so that hosts are evicted and come back.
        let sizes = SchedulerSizes {
            hosts: hosts as usize / 4,
            host_index_bytes: 1 << 20,
            robots_bytes: 10_000,
            scratch: Arc::new((&std::env::temp_dir()).into()),
            hash_seed: seed,
        };
        Self {
            seed,
            hosts,
            scheduler: Scheduler::new(settings, sizes),
            now: Duration::ZERO,
            events: BTreeMap::new(),
            jobs: 0,
            lookups: 0,
            servers: HashMap::new(),
            connections: HashMap::new(),
            endings: vec![None; (hosts * URLS_A_HOST) as usize],
        }
    }

    fn draw(&self, about: u64, salt: u64, below: u64) -> u64 {
        draw(self.seed, about, salt, below)
    }

    fn kind(&self, host: u64) -> Kind {
        kind(self.seed, host)
    }

    /// Runs until nothing is left to do, as the engine would.
    fn run(&mut self) {
        let mut cursor = 0;
        for _ in 0..1000 * self.hosts {
            while cursor < self.endings.len() && self.scheduler.has_room() {
                // A sweep takes one URL of every host before it takes the next.
                let id =
                    UrlId(cursor as u64 % self.hosts * URLS_A_HOST + cursor as u64 / self.hosts);
                if self.endings[id.0 as usize].is_none() {
                    self.scheduler
                        .push(id, Parts::of(&url(id)), Role::Page, Priority::Normal)
                        .unwrap();
                }
                cursor += 1;
            }
            let timer = self.dispatch();
            let event = self.events.first_key_value().map(|(&(at, _), _)| at);
            if cursor < self.endings.len() && self.scheduler.has_room() {
                continue;
            }
            match (event, timer) {
                (Some(at), _) if timer.is_none_or(|timer| at <= timer) => self.end_first_job(),
                (_, Some(timer)) => self.now = timer,
                _ if self.scheduler.begin_retry_pass() => cursor = 0,
                _ => return assert!(self.scheduler.is_drained() && cursor == self.endings.len()),
            }
        }
        panic!("seed {}: the crawl does not end", self.seed);
    }

    /// Starts every job that may start. Returns when another may.
    fn dispatch(&mut self) -> Option<Duration> {
        loop {
            let (host, task) = match self.scheduler.next(self.now, self.room()).unwrap() {
                Next::Url(host, task) => (host, task),
                Next::Wait(timer) => return timer,
                Next::BanCheck(request, check) => {
                    self.begin(Event::BanCheck(request, check));
                    continue;
                }
                Next::Lookup(host) => {
                    self.begin(Event::Lookup(host));
                    continue;
                }
                Next::Robots(request, job) => {
                    self.begin(Event::Robots(request, job));
                    continue;
                }
                Next::Again | Next::Sitemaps(_) => continue,
            };
            let (id, url) = (task.id, url(task.id));
            match self.scheduler.decide(host, task, Parts::of(&url), Role::Page, self.now).unwrap()
            {
                Decision::Request(request, task) => self.begin(Event::Page(request, task)),
                Decision::Lookup => self.begin(Event::Lookup(host)),
                Decision::Skip(reason, _) => self.end_url(id, Ending::Skipped(reason)),
                Decision::Fail(_) => self.end_url(id, Ending::Failed),
                Decision::Release(..) => self.end_url(id, Ending::Refused),
                Decision::Later => {}
            }
        }
    }

    fn room(&self) -> Room {
        let [request, lookup] =
            [self.events.len() - self.lookups < WORKERS, self.lookups < LOOKUPS];
        Room {
            request,
            slow_request: request && self.events.len() < WORKERS / 2,
            lookup,
            slow_lookup: lookup,
        }
    }

    fn begin(&mut self, event: Event) {
        match &event {
            Event::Lookup(_) => self.lookups += 1,
            Event::Robots(request, _) | Event::BanCheck(request, _) | Event::Page(request, _) => {
                self.check_politeness(&request.request);
            }
        }
        assert!(self.lookups <= LOOKUPS && self.events.len() < WORKERS + self.lookups);
        self.jobs += 1;
        let takes = Duration::from_millis(1 + self.draw(self.jobs, 2, 3000));
        self.events.insert((self.now + takes, self.jobs), event);
    }

    fn check_politeness(&mut self, request: &Request) {
        let url = Parts::of(&request.url);
        let (host, now) = (number_of(url.authority), self.now);
        let (kind, case) = (self.kind(host), format!("seed {}: {} at {now:?}", self.seed, url.url));
        let server = self.servers.entry(host).or_default();
        let delay = match kind {
            Kind::CrawlDelay(delay) if server.sent_robots => delay.max(SECOND),
            Kind::Chosen(delay) => delay,
            _ => SECOND,
        };
        assert!(server.last_request.replace(now).is_none_or(|last| now >= last + delay), "{case}");
        assert!(now >= server.paused_until && server.in_flight == 0, "{case}");
        assert!(url.path() != "/3" && !matches!(kind, Kind::Private | Kind::NoSuchName), "{case}");
        assert_eq!(request.addresses, [address(host)], "{case}");
        server.in_flight += 1;
        let connections = self.connections.entry(address(host)).or_default();
        *connections += 1;
        assert!(*connections <= ADDRESS_CONCURRENCY, "{case}");
    }

    fn end_first_job(&mut self) {
        let ((at, job), event) = self.events.pop_first().unwrap();
        self.now = at;
        match event {
            Event::BanCheck(request, check) => {
                let (result, answer) = self.answer(&request, job);
                let answer = answer.map(|status| status == 403);
                self.scheduler.record_ban_check(&result, check, answer, at);
                self.scheduler.finish(&result);
            }
            Event::Lookup(host) => {
                self.lookups -= 1;
                let found = self.look_up(number_of(self.scheduler.authority(host)));
                self.scheduler.record_lookup(host, found, at);
            }
            Event::Robots(request, robots) => {
                let (result, answer) = self.answer(&request, job);
                let answer = answer.map(|_| self.robots_txt(Parts::of(&request.request.url)));
                self.scheduler.record_robots(&result, robots, answer, at).unwrap();
                self.scheduler.finish(&result);
            }
            Event::Page(request, task) => {
                let (id, is_last) = (task.id, self.scheduler.is_last_attempt(&task));
                let (result, answer) = self.answer(&request, job);
                match answer {
                    Err(failure) if failure.status.is_none() || !is_last => {
                        let is_final =
                            self.scheduler.record_failure(&result, task, false, &failure, at);
                        is_final.inspect(|_| self.end_url(id, Ending::Failed));
                    }
                    Ok(403) => {
                        let witness = url(self.scheduler.witness(result.host).unwrap().id);
                        let answer = bytemuck::Zeroable::zeroed();
                        self.scheduler.hold(result.host, task, answer, witness, at).unwrap();
                    }
                    answer => {
                        if answer.is_ok() {
                            self.scheduler.record_success(&result, Witness { id, is_page: true });
                        }
                        self.scheduler.record_answer(&result, false, answer.is_err(), at);
                        self.end_url(id, answer.map_or(Ending::Failed, |_| Ending::Fetched));
                    }
                }
                self.scheduler.finish(&result);
            }
        }
    }

    fn look_up(&self, host: u64) -> Result<Reach, Failure> {
        match self.kind(host) {
            _ if OUTAGE.contains(&self.now) => {
                Err(Failure::new(ErrorCode::Dns, "").blamed_on(Blame::NameServer, true))
            }
            Kind::NoSuchName => Err(Failure::no_such_name("")),
            Kind::Private => Ok(Reach::Barred(address(host))),
            _ => Ok(Reach::At(vec![address(host)])),
        }
    }

    fn answer(
        &mut self,
        request: &ScheduledRequest,
        job: u64,
    ) -> (RequestResult, Result<u16, Failure>) {
        let (host, now) = (number_of(Parts::of(&request.request.url).authority), self.now);
        let path = Parts::of(&request.request.url).path();
        let mut result = RequestResult { arrived: Some(now), ..RequestResult::of(request) };
        let answer = match self.kind(host) {
            _ if OUTAGE.contains(&now) => {
                Err(Failure::silence(ErrorCode::Connect, "").blamed_on(Blame::Network, true))
            }
            Kind::Banning if self.servers[&host].sent_page => Ok(403),
            Kind::MembersOnly if path.ends_with(['1', '2']) => Ok(403),
            Kind::Refusing => Err(Failure::new(ErrorCode::Connect, "")),
            Kind::Flaky if self.draw(job, 3, 3) == 0 => Err(Failure::new(ErrorCode::Timeout, "")),
            Kind::Limiting(pause) if self.draw(job, 3, 2) == 0 => {
                result.retry_after = Some(pause);
                Err(Failure::of_status(429))
            }
            _ => Ok(200),
        };
        let status = answer.as_ref().map_or_else(|failure| failure.status, |&status| Some(status));
        result.answer = status.map(|status| (status, now - request.started));
        let server = self.servers.get_mut(&host).unwrap();
        server.sent_page |= status == Some(200) && path == "/0";
        server.in_flight -= 1;
        server.paused_until = now + result.retry_after.unwrap_or_default();
        *self.connections.get_mut(&address(host)).unwrap() -= 1;
        self.scheduler.record_response(&result, now);
        (result, answer)
    }

    fn robots_txt(&mut self, url: Parts<'_>) -> RobotsAnswer {
        let (host, is_own) = (number_of(url.authority), url.path() == "/robots.txt");
        let delay = match self.kind(host) {
            Kind::RobotsElsewhere if is_own => {
                return RobotsAnswer::Moved(format!(
                    "http://h{}.test/moved",
                    (host + 1) % self.hosts
                ));
            }
            Kind::CrawlDelay(delay) if is_own => delay,
            _ => Duration::ZERO,
        };
        self.servers.get_mut(&host).unwrap().sent_robots |= is_own;
        let text = format!("User-agent: *\nDisallow: /3\nCrawl-delay: {}", delay.as_secs());
        RobotsAnswer::Rules(Box::new(Robots::parse(text.as_bytes(), "bot").into()))
    }

    fn end_url(&mut self, id: UrlId, ending: Ending) {
        assert_eq!(self.endings[id.0 as usize].replace(ending), None, "seed {}: {id:?}", self.seed);
    }
}

/// `CASES=1000` makes it a long run.
#[test]
fn every_crawl_is_polite_and_ends_with_each_url_that_could_be_had() {
    for seed in 0..std::env::var("CASES").map_or(2, |cases| cases.parse().unwrap()) {
        let mut crawl = Simulation::new(seed, 2000);
        crawl.run();
        assert!(crawl.now > 48 * HOUR, "{:?}", crawl.now);
        for (host, endings) in (0..).zip(crawl.endings.chunks(URLS_A_HOST as usize)) {
            let (fetched, barred) = (Some(Ending::Fetched), Some(Ending::Skipped(Reason::Robots)));
            let refused = Some(Ending::Refused);
            let expected = match crawl.kind(host) {
                Kind::CrawlDelay(delay) if delay > HOUR => [None; 4],
                Kind::Healthy | Kind::CrawlDelay(_) | Kind::Chosen(_) => {
                    [fetched, fetched, fetched, barred]
                }
                Kind::MembersOnly => [fetched, refused, refused, barred],
                // Whether the barred URL is reached depends on when the ban is found.
                Kind::Banning => [fetched, None, None, endings[3].and(barred)],
                Kind::NoSuchName => [Some(Ending::Failed); 4],
                Kind::Refusing => [None; 4],
                Kind::Private => [Some(Ending::Skipped(Reason::PrivateAddress)); 4],
                Kind::RobotsElsewhere | Kind::Flaky | Kind::Limiting(_) => continue,
            };
            assert_eq!(endings, expected, "seed {seed}: host {host}");
        }
    }
}
