//! The archived form of a Lisp case.

use anyhow::Result;
use callcheck_model::lisp::{Features, Form, Policy};
use serde::{Deserialize, Serialize};

use super::subject::Lisp;
use crate::subject::{Case, Selection, Subjects};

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
    /// The features of the form, and of the way in which it is run.
    pub(super) fn features(&self) -> Features {
        let mut features = self.form.features();
        features.0.extend((!self.policy.is_neutral()).then_some(Features::POLICY));
        features.0.extend(self.interrupted.then_some(Features::SIGNALS));
        features
    }
}

impl Case for FormCase {
    const CONVENTION: &'static str = "lisp-form";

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

    fn subjects(selection: &Selection) -> Result<Subjects<Self>> {
        let Selection::Lisp(program) = selection else { return Ok(Vec::new()) };
        Ok(vec![Box::new(Lisp::new(program)?)])
    }
}
