//! The jobs as checks.

use std::sync::Arc;

use health_core::{
    BoxError, Category, Check, CheckInfo, CheckSource, Context, Listing, Outcome, async_trait,
};

use super::{Job, Jobs};

/// A check whose result was computed when it was listed, so it needs no thread.
enum Known {
    Job(CheckInfo, Arc<Job>),
    Finding(CheckInfo, Box<Outcome>),
}

#[async_trait]
impl Check for Known {
    fn info(&self) -> CheckInfo {
        let (Self::Job(info, _) | Self::Finding(info, _)) = self;
        info.clone()
    }

    async fn run(&self, _: &Context) -> Result<Outcome, BoxError> {
        Ok(match self {
            Self::Job(_, job) => job.outcome(),
            Self::Finding(_, outcome) => Outcome::clone(outcome),
        })
    }
}

#[async_trait]
impl CheckSource for Jobs {
    fn category(&self) -> Category {
        Category::JOB
    }

    async fn checks(&self, cx: &Context) -> Vec<Arc<dyn Check>> {
        CheckSource::list(self, cx).await.into_checks()
    }

    async fn list(&self, cx: &Context) -> Listing {
        let (jobs, cx) = (self.clone(), cx.clone());
        let listed = tokio::task::spawn_blocking(move || jobs.listing(&cx)).await;
        listed.unwrap_or_else(|_| Listing::new(Vec::new()).unreadable([self.dir()]))
    }
}

impl Jobs {
    fn listing(&self, cx: &Context) -> Listing {
        let mut found = self.of_schedulers(cx);
        let own = self.own(cx);
        match &own {
            Ok(_) => found.read.push(self.dir().into()),
            Err(error) => {
                let info = CheckInfo::new("jobs_readable", "Jobs Readable", Category::JOB);
                let outcome = Outcome::warning(format!("No job is watched: {error}"))
                    .fix("Make this user the folder's owner");
                found.checks.push((info.section("jobs"), outcome));
                found.unreadable.push(self.dir().into());
            }
        }
        let own =
            own.into_iter().flatten().map(|job| Known::Job(job.info().defined_in(self.dir()), job));
        let theirs = (found.jobs.into_iter())
            .map(|(job, store)| Known::Job(job.info().defined_in(store), Arc::new(job)));
        let findings =
            found.checks.into_iter().map(|(info, it)| Known::Finding(info, Box::new(it)));
        let checks = own.chain(findings).chain(theirs).map(|it| Arc::new(it) as Arc<dyn Check>);
        Listing::new(checks.collect()).read(found.read).unreadable(found.unreadable)
    }
}
