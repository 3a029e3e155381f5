//! What a fuzz target runs its cases on: a campaign, or one rank in this process.

use anyhow::{Result, bail};
use arbitrary::{Arbitrary, Unstructured};
use layerfuzz_core::{Campaign, Case, CoverageKey, Start, Suspect, TargetId, Verdict};
use layerfuzz_float::{FloatCampaign, Program};
use layerfuzz_mpi::{LocalMpi, MpiCampaign, Plan};
use layerfuzz_triage::{Budget, Failing, confirm, control_failure};

pub trait Subject {
    type Case: Case;

    /// Not where a hang is told by the clock, which an instrumented engine overruns when healthy.
    const TELLS_HANGS: bool = true;

    fn generate(bytes: &mut Unstructured<'_>) -> Option<Self::Case>;

    /// A mutant that takes more knowledge of cases or targets than a graft has.
    fn vary(&self, _parent: &Self::Case, _bytes: &mut Unstructured<'_>) -> Option<Self::Case> {
        None
    }

    fn names(&self) -> Vec<String>;

    /// Also gives the edges that the case took outside this process.
    fn run(&mut self, target: TargetId, case: &Self::Case) -> Result<(Verdict, Vec<CoverageKey>)>;

    /// How the suspect fails when it is tried again, if it does. A target that fails its control is an error.
    fn confirm(&mut self, suspect: &Suspect<Self::Case>) -> Result<Option<Failing<Self::Case>>>;
}

macro_rules! campaign_subject {
    ($campaign:ty, $case:ty, $($own:item)*) => {
        impl Subject for $campaign {
            type Case = $case;

            $($own)*

            fn generate(bytes: &mut Unstructured<'_>) -> Option<$case> {
                <$case>::arbitrary(bytes).ok()
            }

            fn names(&self) -> Vec<String> {
                self.targets().iter().map(|target| target.name.clone()).collect()
            }

            fn run(&mut self, target: TargetId, case: &$case) -> Result<(Verdict, Vec<CoverageKey>)> {
                Ok((Campaign::run(self, target, case, Start::Warm)?, self.take_edges()))
            }

            fn confirm(&mut self, suspect: &Suspect<$case>) -> Result<Option<Failing<$case>>> {
                let confirmed = confirm(self, suspect, &Budget::default())?;
                match control_failure(self, suspect.target, &suspect.case, 1)? {
                    Some(reason) => bail!("{}: {reason}", self.targets()[suspect.target].name),
                    None => Ok(confirmed.map(|it| it.failing)),
                }
            }
        }
    };
}

campaign_subject!(
    MpiCampaign,
    Plan,
    fn vary(&self, parent: &Plan, bytes: &mut Unstructured<'_>) -> Option<Plan> {
        Some(Self::vary(self, parent, bytes))
    }
);
campaign_subject!(FloatCampaign, Program, const TELLS_HANGS: bool = false;);

impl Subject for LocalMpi {
    type Case = Plan;

    fn generate(bytes: &mut Unstructured<'_>) -> Option<Plan> {
        Some(Self::generate(bytes))
    }

    fn names(&self) -> Vec<String> {
        vec![self.name.clone()]
    }

    fn run(&mut self, _: TargetId, case: &Plan) -> Result<(Verdict, Vec<CoverageKey>)> {
        Ok((Self::run(self, case)?, Vec::new()))
    }

    /// MPI starts once in a process, so `layerfuzz triage` is the first to try it afresh.
    fn confirm(&mut self, suspect: &Suspect<Plan>) -> Result<Option<Failing<Plan>>> {
        Ok(Some(suspect.into()))
    }
}
