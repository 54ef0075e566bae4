//! Stderr: log lines as text or JSON, with a live status below them on a terminal.

use std::fmt;
use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;

use indicatif::{ProgressBar, ProgressStyle};
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use super::text::{printable, write_lines};

#[derive(Clone, Copy, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Logging")]
pub(super) struct Args {
    /// The form of progress and log lines on stderr
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
    /// Log only warnings and errors
    #[arg(short, long, global = true)]
    quiet: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

static STATUS: OnceLock<ProgressBar> = OnceLock::new();

pub(super) fn init(Args { log_format, quiet }: Args) {
    let builder = tracing_subscriber::fmt()
        .with_max_level(if quiet { Level::WARN } else { Level::INFO })
        .log_internal_errors(false)
        .with_writer(|| Stderr);
    // The NATS client narrates every connection; what matters of that comes back as errors.
    let ours = Targets::new().with_default(Level::INFO).with_target("async_nats", LevelFilter::OFF);
    match log_format {
        Format::Text => builder.event_format(MessageOnly).finish().with(ours).init(),
        Format::Json => {
            builder.json().flatten_event(true).with_target(false).finish().with(ours).init()
        }
    }
    if log_format == Format::Text && !quiet && io::stderr().is_terminal() {
        let style = ProgressStyle::with_template("{msg}").expect("the template is valid");
        let status = ProgressBar::no_length().with_style(style);
        // It is hidden on a terminal that cannot move its cursor.
        if !status.is_hidden() {
            STATUS.get_or_init(|| status);
        }
    }
}

/// The lines at the foot of the terminal that can be redrawn, if the log has them.
pub(super) fn status() -> Option<&'static ProgressBar> {
    STATUS.get()
}

/// Takes one whole event a write.
struct Stderr;

impl Write for Stderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let mut escaped = Vec::new();
        write_lines(&mut escaped, &String::from_utf8_lossy(event))?;
        let write = || io::stderr().write_all(&escaped);
        status().map_or_else(write, |status| status.suspend(write))?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A message is a whole sentence; an event's other fields repeat it for programs.
struct MessageOnly;

impl<S, N> FormatEvent<S, N> for MessageOnly
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        _: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            if field.name() == "message" {
                message = format!("{value:?}");
            }
        });
        let prefix = match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            _ => "",
        };
        writeln!(writer, "{prefix}{}", printable(&message))
    }
}
