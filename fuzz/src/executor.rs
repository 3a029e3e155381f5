//! What a fuzz target runs its cases on: a campaign, or one rank in this process.

use anyhow::{Result, bail};
use arbitrary::{Arbitrary, Unstructured};
use layerfuzz_core::{Campaign, Case, CoverageKey, Start, Suspect, TargetId, Verdict};
use layerfuzz_float::{FloatCampaign, Program};
use layerfuzz_mpi::{LocalMpi, MpiCampaign, Plan};
use layerfuzz_triage::{Budget, Failing, confirm, control_failure};

pub trait Executor {
    type Case: Case;

    /// False where hangs are detected by a timeout alone, which instrumented engines exceed even
    /// when they are correct.
    const REPORTS_HANGS: bool = true;

    fn generate(bytes: &mut Unstructured<'_>) -> Option<Self::Case>;

    /// A mutation that needs more knowledge of the case or the targets than a text splice has.
    fn vary(&self, _parent: &Self::Case, _bytes: &mut Unstructured<'_>) -> Option<Self::Case> {
        None
    }

    fn names(&self) -> Vec<String>;

    /// Also gives the edges that the case took outside this process.
    fn run(&mut self, target: TargetId, case: &Self::Case) -> Result<(Verdict, Vec<CoverageKey>)>;

    /// Runs the suspect again, and returns its failure if it recurs. It is an error if the target
    /// fails its control.
    fn confirm(&mut self, suspect: &Suspect<Self::Case>) -> Result<Option<Failing<Self::Case>>>;
}

macro_rules! campaign_executor {
    ($campaign:ty, $case:ty, $($own:item)*) => {
        impl Executor for $campaign {
            type Case = $case;

            $($own)*

            fn generate(bytes: &mut Unstructured<'_>) -> Option<$case> {
                <$case>::arbitrary(bytes).ok()
            }

            fn names(&self) -> Vec<String> {
                self.targets().iter().map(|target| target.name.clone()).collect()
            }

            fn run(
                &mut self,
                target: TargetId,
                case: &$case,
            ) -> Result<(Verdict, Vec<CoverageKey>)> {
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

campaign_executor!(
    MpiCampaign,
    Plan,
    fn vary(&self, parent: &Plan, bytes: &mut Unstructured<'_>) -> Option<Plan> {
        Some(Self::vary(self, parent, bytes))
    }
);
campaign_executor!(FloatCampaign, Program, const REPORTS_HANGS: bool = false;);

impl Executor for LocalMpi {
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

    /// MPI can start only once in a process, so the failure is accepted without a fresh run.
    /// `layerfuzz triage` confirms it later.
    fn confirm(&mut self, suspect: &Suspect<Plan>) -> Result<Option<Failing<Plan>>> {
        Ok(Some(suspect.into()))
    }
}
