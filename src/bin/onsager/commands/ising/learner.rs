//! The flags that say how a network is learned, and how its edges are chosen.

use onsager::ising::{Control, Learner};

use super::cost::CostFlag;

const FAMILY_WISE_RATE: f64 = 0.01;

#[derive(clap::Args)]
pub struct LearnerFlags {
    #[command(flatten)]
    pub cost: CostFlag,

    /// What multiplies the l1 norm of a spin's couplings, beside its mean cost; 0 insists on no penalty
    #[arg(long, value_name = "L", allow_negative_numbers = true)]
    l1: Option<f64>,

    /// What multiplies half their squared norm
    #[arg(long, value_name = "L", allow_negative_numbers = true)]
    l2: Option<f64>,

    /// The accuracy of each coupling [default: 1e-6]
    #[arg(long, allow_negative_numbers = true)]
    tol: Option<f64>,

    /// The greatest chance of any false edge [default: 0.01]
    #[arg(long, value_name = "RATE", allow_negative_numbers = true)]
    fwer: Option<f64>,

    /// The greatest expected share of false edges, in place of --fwer
    #[arg(long, value_name = "RATE", conflicts_with = "fwer", allow_negative_numbers = true)]
    fdr: Option<f64>,
}

impl LearnerFlags {
    pub fn build(&self) -> Learner<'static> {
        let mut learner = Learner::new().with_cost(self.cost.loss());
        if self.cost.is_logarithmic() {
            learner = learner.with_logarithm();
        }
        if self.has_penalty() {
            learner = learner.with_penalty(self.l1.unwrap_or(0.0), self.l2.unwrap_or(0.0));
        }
        self.tol.map_or(learner, |tolerance| learner.with_tolerance(tolerance))
    }

    /// Whether a strength was given, even of zero.
    pub fn has_penalty(&self) -> bool {
        self.l1.or(self.l2).is_some()
    }

    /// The control of false edges, and its description.
    pub fn control(&self) -> onsager::Result<(Control, String)> {
        let family_wise = self.fwer.unwrap_or(FAMILY_WISE_RATE);
        let (control, description) = match self.fdr {
            Some(rate) => {
                (Control::FalseDiscovery(rate), format!("at a false-discovery rate of {rate}"))
            }
            None => (
                Control::FamilyWise(family_wise),
                format!("at a family-wise error rate of {family_wise}"),
            ),
        };
        control.rate().map(|_| (control, description))
    }
}
