//! Exports the pool and its jobs through `prometheus-client`. They are read at each scrape.

use std::fmt;
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use scheduled_pool::{JobStats, Lateness, ScheduledPool};

/// In seconds. The encoder writes the last as `+Inf`.
const BOUNDS: [f64; 7] = [0.001, 0.01, 0.1, 1.0, 10.0, 60.0, f64::MAX];

/// The registry holds a clone of the pool.
pub(crate) fn registry(pool: &ScheduledPool) -> Registry {
    let mut registry = Registry::default();
    registry.register_collector(Box::new(PoolCollector(pool.clone())));
    registry
}

pub(crate) fn page(registry: &Registry) -> Result<String, fmt::Error> {
    let mut page = String::new();
    text::encode(&mut page, registry)?;
    Ok(page)
}

#[derive(Debug)]
struct PoolCollector(ScheduledPool);

impl Collector for PoolCollector {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let (encoder, stats) = (&mut encoder, self.0.stats());
        let seconds = |duration: Duration| ConstGauge::new(duration.as_secs_f64());
        single(encoder, "pool_runs", "Runs that ended.", &ConstCounter::new(stats.runs))?;
        single(encoder, "pool_errors", "Runs that failed.", &ConstCounter::new(stats.errors))?;
        single(encoder, "pool_panics", "Runs that panicked.", &ConstCounter::new(stats.panics))?;
        single(encoder, "pool_pending", "Tasks that wait.", &ConstGauge::new(stats.pending))?;
        single(encoder, "pool_running", "Tasks that run.", &ConstGauge::new(stats.running))?;
        single(encoder, "pool_overdue_seconds", "The longest wait now.", &seconds(stats.overdue))?;
        histogram(encoder, &stats.lateness)?;

        // A name serves as a label only because this program's names are unique.
        let jobs = self.0.jobs();
        let jobs: Vec<_> = jobs.iter().map(|job| (job.name(), job.stats())).collect();
        per_job(encoder, "job_runs", "Runs that ended.", &jobs, |job| ConstCounter::new(job.runs))?;
        per_job(encoder, "job_failures", "Errors and panics.", &jobs, |job| {
            ConstCounter::new(job.errors + job.panics)
        })?;
        per_job(encoder, "job_running_seconds", "The age of the run in progress.", &jobs, |job| {
            seconds(job.running_for.unwrap_or_default())
        })
    }
}

fn single(
    encoder: &mut DescriptorEncoder<'_>,
    name: &str,
    help: &str,
    metric: &impl EncodeMetric,
) -> fmt::Result {
    metric.encode(encoder.encode_descriptor(name, help, None, metric.metric_type())?)
}

fn per_job<M: EncodeMetric>(
    encoder: &mut DescriptorEncoder<'_>,
    name: &str,
    help: &str,
    jobs: &[(&str, JobStats)],
    metric: impl Fn(&JobStats) -> M,
) -> fmt::Result {
    let kind = metric(&JobStats::default()).metric_type();
    let mut family = encoder.encode_descriptor(name, help, None, kind)?;
    for (job, stats) in jobs {
        metric(stats).encode(family.encode_family(&[("name", *job)])?)?;
    }
    Ok(())
}

/// Prometheus wants the same few bounds at every scrape, so the pool's buckets are merged into them.
fn histogram(encoder: &mut DescriptorEncoder<'_>, lateness: &Lateness) -> fmt::Result {
    let (mut buckets, mut sum) = (BOUNDS.map(|bound| (bound, 0)), 0.0);
    for (bound, runs) in lateness.buckets() {
        let seconds = bound.as_secs_f64();
        buckets[BOUNDS.partition_point(|&bound| bound < seconds)].1 += runs;
        sum += seconds * runs as f64;
    }
    let (name, help) = ("pool_lateness_seconds", "How late runs started.");
    let mut encoder = encoder.encode_descriptor(name, help, None, MetricType::Histogram)?;
    encoder.encode_histogram::<NoLabelSet>(sum, lateness.count(), &buckets, None)
}
