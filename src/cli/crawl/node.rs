//! `crawl` with a `[cluster]` table.

use super::job::Job;
use super::{Args, announce, metrics, summary, supervise};
use crate::cli::exit::{Failure, Outcome};
use crate::cluster::{ClusterOptions, Node};

pub(super) fn run(args: &Args, job: Job, cluster: ClusterOptions) -> Outcome {
    if args.again {
        return Err(Failure::usage(
            "--again cannot move a cluster crawl aside; choose another cluster.name, or remove \
             this crawl with: bloomcrawl cluster delete",
        ));
    }
    if args.stdout {
        return Err(Failure::usage(
            "--stdout is not for a node, which has only a part of the records; print them all with: \
             bloomcrawl export -c FILE --format jsonl",
        ));
    }
    let Job { options, sources, seeds, config_file, invocation, .. } = job;
    let listener = args.metrics.as_deref().map(metrics::bind).transpose()?;
    let mut node = Node::open(options.clone(), cluster.clone())?;
    announce(&options, &sources, config_file.as_deref(), false);
    tracing::info!("Cluster  \"{}\"; this directory has only this node's part", cluster.name);
    let directory = node.dir().clone();
    node.on_joined(move || invocation.store(&directory));
    if let Some(listener) = listener {
        metrics::serve(listener, node.handle())?;
    }
    let (result, signal) = supervise(node.handle(), &options, || node.run(seeds))?;
    summary::report(&result?, &options, signal, false)
}
