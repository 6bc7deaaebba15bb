//! The archived form of a Lisp case.

use anyhow::Result;
use callcheck_model::choices::Choices;
use callcheck_model::lisp::{Form, Policy, random_form};
use serde::{Deserialize, Serialize};

use crate::subject::{Case, Features};

/// A form, and how it is compiled and run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct FormCase {
    /// An outer lambda and its arguments.
    pub form: Form,
    /// Whether the call is repeated under timer signals and a collection.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
    /// The policy of the outer lambda, and of any lambda among its arguments.
    #[serde(default, skip_serializing_if = "Policy::is_neutral")]
    pub policy: Policy,
}

/// The form in `text` under each policy, and then under signals.
pub fn cases_for_form(text: &str) -> Result<Vec<FormCase>> {
    let form: Form = text.parse()?;
    let case = |policy| FormCase { form: form.clone(), interrupted: false, policy };
    let interrupted = FormCase { interrupted: true, ..case(Policy::default()) };
    Ok(Policy::all().map(case).chain([interrupted]).collect())
}

impl FormCase {
    pub(super) fn random(choices: &mut Choices) -> Self {
        Self { form: random_form(choices), interrupted: false, policy: Policy::random(choices) }
    }
}

impl Case for FormCase {
    const CONVENTION: &'static str = "lisp-form";
    const IS_MACHINE_LEVEL: bool = false;

    /// A [`Form`] or a [`Policy`] cannot be made invalid.
    fn validate(&self) -> Result<()> {
        Ok(())
    }

    fn smaller(&self) -> Box<dyn Iterator<Item = Self> + '_> {
        let &Self { interrupted, policy, .. } = self;
        let calm = interrupted.then(|| Self { interrupted: false, ..self.clone() });
        let policies = policy.simpler().map(|policy| Self { policy, ..self.clone() });
        let forms: Box<dyn Iterator<Item = Form>> = match interrupted {
            true => Box::new(self.form.much_smaller()),
            false => Box::new(self.form.smaller()),
        };
        let forms = forms.map(move |form| Self { form, interrupted, policy });
        Box::new(calm.into_iter().chain(policies).chain(forms))
    }

    fn features(&self) -> Features {
        let of_form = self.form.features().into_iter().chain(self.interrupted.then_some("signals"));
        of_form.map(String::from).chain(self.policy.features()).collect()
    }
}
