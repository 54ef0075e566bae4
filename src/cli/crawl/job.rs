//! Joins the command line, the configuration and what the directory remembers into one job.

use std::io;
use std::path::{Path, PathBuf};

use super::invocation::{Flag, Invocation};
use super::{Args, logins};
use crate::cli::exit::Failure;
use crate::cli::text;
use crate::cluster::ClusterOptions;
use crate::config::{self, Config, Setting};
use crate::crawl::{Options, Seed, Seeds, read_stats};
use crate::seeds::{self, Column, Source, authority, has_login};

pub(super) struct Job {
    pub options: Options,
    pub cluster: Option<ClusterOptions>,
    pub sources: Vec<Source>,
    pub seeds: Seeds,
    pub config_file: Option<PathBuf>,
    /// How this run differs from the last.
    pub changes: Vec<String>,
    pub invocation: Invocation,
}

/// What the user typed, checked.
struct Given<'a> {
    args: &'a Args,
    flags: Vec<Setting>,
    sources: Vec<Source>,
    /// `./crawl.toml`, if it exists.
    local_file: Option<PathBuf>,
}

/// Where the crawl goes.
struct Place {
    directory: PathBuf,
    /// The seeds, if the first was read to name the directory. Stdin can be read only once.
    seeds: Option<Seeds>,
    /// Whether the configuration has seeds of its own.
    has_configured_seeds: bool,
}

impl Job {
    pub fn new(args: &Args) -> Result<Self, Failure> {
        let given = Given::new(args)?;
        let Place { directory, seeds, has_configured_seeds } = given.place()?;
        // `-o DIR` with nothing else to say what is meant: all of it is in the directory.
        let is_bare = args.output.is_some() && given.sources.is_empty() && args.config.is_none();
        let earlier = if args.again && !is_bare { None } else { Invocation::load(&directory)? };

        let config_file = given.config_file(earlier.as_ref(), is_bare);
        let in_file = read_config(config_file.as_deref())?;
        let flags = given.all_flags(earlier.as_ref(), &in_file)?;
        let mut config = Config::new(in_file.iter().chain(&flags))?;

        let cluster = config.is_cluster().then(|| config.cluster.clone());
        let mut sources = given.sources;
        let sets_seeds = given.flags.iter().any(|flag| flag.name() == "seeds");
        if let Some(earlier) = &earlier
            && earlier.seeds_are_arguments
            && sources.is_empty()
            && !(has_configured_seeds || sets_seeds)
        {
            sources = parse_sources(&earlier.seeds, Path::new(""))?;
        }
        let seeds_are_arguments = !sources.is_empty();
        let are_remembered = seeds_are_arguments && args.seeds.is_empty();
        if !seeds_are_arguments {
            sources = config.seeds;
        }

        config.shown.retain(|key, _| key != "seeds" && key != "directory");
        let secrets = flags.iter().filter(|flag| flag.public_value().is_none());
        let mut invocation = Invocation {
            overridden_secrets: secrets
                .map(Setting::name)
                .filter(|name| in_file.iter().any(|setting| setting.name() == *name))
                .collect(),
            config_file: config_file.as_ref().map(|path| path.display().to_string()),
            flags: flags.iter().filter_map(Flag::new).collect(),
            seeds_are_arguments,
            seeds: sources.iter().map(Source::to_string).collect(),
            logins: sources.iter().filter_map(login_host).collect(),
            settings: config.shown,
        };
        let mut options = config.options;
        options.require_shared_seed = seeds.is_some();
        options.retry_failed = args.retry_failed;
        options.retry_statuses.clone_from(&args.retry_status);
        options.directory = directory;

        let is_loaded = !args.again && read_stats(&options.directory).is_ok_and(|s| s.seeds_loaded);
        let mut seeds = match seeds {
            Some(seeds) => seeds,
            None if is_loaded => {
                let known = earlier.as_ref().map_or(&[][..], |earlier| &earlier.seeds);
                let mut fresh = sources.clone();
                fresh.retain(|source| {
                    !is_gone(source, are_remembered) || !known.contains(&source.to_string())
                });
                check_lists(&fresh, are_remembered)?;
                seeds::read_within(fresh, config.seed_column, options.memory_limit)
            }
            None => {
                open_seeds(&sources, config.seed_column, options.memory_limit, are_remembered)?.1
            }
        };
        let mut changes = Vec::new();
        if let Some(earlier) = earlier {
            invocation.check_secrets(&earlier, &given.flags)?;
            changes = invocation.changes(&earlier);
            invocation.logins.extend(earlier.logins.iter().cloned());
            seeds = logins::require(earlier.logins, seeds)?;
        }
        Ok(Self { options, cluster, sources, seeds, config_file, changes, invocation })
    }
}

impl<'a> Given<'a> {
    fn new(args: &'a Args) -> Result<Self, Failure> {
        let here = std::env::current_dir()?;
        Ok(Self {
            args,
            flags: args.settings(&here)?,
            sources: parse_sources(&args.seeds, &here)?,
            local_file: Some(here.join(config::FILE_NAME)).filter(|path| path.exists()),
        })
    }

    fn place(&self) -> Result<Place, Failure> {
        if let Some(directory) = self.args.output.clone() {
            return Ok(Place { directory, seeds: None, has_configured_seeds: false });
        }
        let in_file = read_config(self.config_file(None, false).as_deref())?;
        let config = Config::new(in_file.iter().chain(&self.flags))?;
        let has_configured_seeds = !config.seeds.is_empty();
        if let Some(directory) = config.directory {
            return Ok(Place { directory, seeds: None, has_configured_seeds });
        }
        let sources = if self.sources.is_empty() { &config.seeds } else { &self.sources };
        let (first, seeds) =
            open_seeds(sources, config.seed_column, config.options.memory_limit, false)?;
        let directory = config::default_directory(&first.url);
        Ok(Place { directory, seeds: Some(seeds), has_configured_seeds })
    }

    /// A `crawl.toml` that happens to be here does not take over a crawl resumed by its directory.
    fn config_file(&self, earlier: Option<&Invocation>, is_bare: bool) -> Option<PathBuf> {
        if let Some(path) = &self.args.config {
            return Some(std::path::absolute(path).unwrap_or_else(|_| path.clone()));
        }
        let local = self.local_file.clone();
        let Some(earlier) = earlier else { return local };
        let remembered = earlier.config_file.as_ref().map(PathBuf::from);
        if is_bare {
            remembered
        } else if self.args.output.is_none() && self.sources.is_empty() {
            local.or(remembered)
        } else {
            remembered.or(local)
        }
    }

    /// The earlier flags that none given now overrides, then those given now.
    fn all_flags(
        &self,
        earlier: Option<&Invocation>,
        in_file: &[Setting],
    ) -> Result<Vec<Setting>, Failure> {
        let has = |list: &[Setting], flag: &Setting| list.iter().any(|it| it.name() == flag.name());
        let mut flags = earlier.map(Invocation::flags).transpose()?.unwrap_or_default();
        // A reset that cancels nothing in the file has done its work.
        flags.retain(|flag| !has(&self.flags, flag) && (!flag.is_reset() || has(in_file, flag)));
        flags.extend(self.flags.iter().cloned());
        Ok(flags)
    }
}

fn read_config(file: Option<&Path>) -> Result<Vec<Setting>, Failure> {
    Ok(file.map(config::read_file).transpose()?.unwrap_or_default())
}

fn parse_sources(texts: &[String], base: &Path) -> Result<Vec<Source>, Failure> {
    let parse = |(number, text): (usize, &String)| {
        Source::parse(text, base).map_err(|problem| {
            // Text with an `@` may hold a password.
            let seed = if text.contains('@') { number.to_string() } else { format!("{text:?}") };
            Failure::Usage(format!("seed {seed}: {problem}"))
        })
    };
    (1..).zip(texts).map(parse).collect()
}

fn login_host(source: &Source) -> Option<String> {
    match source {
        Source::Url(url) if has_login(url) => Some(authority(url).to_owned()),
        _ => None,
    }
}

/// Whether a list cannot be read. A remembered stdin or pipe is not the one that was read.
fn is_gone(source: &Source, is_remembered: bool) -> bool {
    match source {
        Source::Url(_) => false,
        Source::Stdin => is_remembered,
        Source::File(path) if is_remembered => !path.is_file(),
        Source::File(path) => !path.exists() || path.is_dir(),
    }
}

fn check_lists(sources: &[Source], are_remembered: bool) -> Result<(), Failure> {
    let Some(gone) = sources.iter().find(|source| is_gone(source, are_remembered)) else {
        return Ok(());
    };
    Err(Failure::Usage(match gone {
        Source::Stdin => "this crawl read its seeds from stdin; give them again, with -".to_owned(),
        _ if are_remembered => {
            format!("this crawl needs its seed file {gone}; give the seeds again")
        }
        Source::File(path) if path.is_dir() => not_a_seed_file(path),
        _ => format!("there is no seed file {gone}; if you meant a host, start it with https://"),
    }))
}

fn not_a_seed_file(directory: &Path) -> String {
    let shown = text::path(directory);
    let word = text::shell_word(&shown);
    if read_stats(directory).is_ok() {
        format!("{shown} is a crawl's directory; resume it with: bloomcrawl crawl -o {word}")
    } else {
        format!(
            "{shown} is a directory; name the seed files in it, as in {}/*.txt, or serve its \
             pages over HTTP and give their URL",
            word.trim_end_matches('/')
        )
    }
}

/// The first seed, and all of them.
fn open_seeds(
    sources: &[Source],
    column: Option<Column>,
    memory_limit: u64,
    are_remembered: bool,
) -> Result<(Seed, Seeds), Failure> {
    check_lists(sources, are_remembered)?;
    let mut seeds = seeds::read_within(sources.to_vec(), column, memory_limit);
    let Some(first) = seeds.next().transpose().map_err(crate::crawl::Error::Seeds)? else {
        let names: Vec<String> = sources.iter().map(Source::to_string).collect();
        return Err(Failure::Usage(match &names[..] {
            [] => "no seeds; give a URL, as in: bloomcrawl crawl https://example.com".to_owned(),
            _ => format!(
                "no usable seed in {}; put one URL on each line, or in a column",
                names.join(", ")
            ),
        }));
    };
    Ok((first.clone(), Box::new([io::Result::Ok(first)].into_iter().chain(seeds))))
}
