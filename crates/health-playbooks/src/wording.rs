//! Fills a playbook's cause and fix with what the evidence names.

use health_core::{
    Diagnosis, Evidence, Fix,
    support::text::{one_line, shell_word, truncate},
};

use crate::{error_patterns::Case, launcher, matching::Match, patterns::Values};

const MAX_LINE_CHARS: usize = 1_000;

/// Builds the diagnosis. `is_reworded` means that the user wrote the steps, so no case replaces
/// them.
pub(crate) fn diagnosis(found: Match<'_>, evidence: &Evidence<'_>, is_reworded: bool) -> Diagnosis {
    let Match { known, line, values, offset } = found;
    let error_patterns = known.error_patterns;
    let failure = evidence.text.get(offset..).unwrap_or(evidence.text);

    let mut captures = error_patterns.capture.captures(evidence.text);
    captures.extend(error_patterns.capture.captures(failure));
    captures.extend(values);
    for (name, value) in &mut captures {
        if let Some(other) = error_patterns.rename.get(name).and_then(|names| names.get(value)) {
            value.clone_from(other);
        }
    }
    let mut values = captures.clone();
    values.extend(launcher::python(evidence).map(|python| ("python".into(), python.into())));
    values.extend(evidence.facts.iter().map(|(name, value)| ((*name).into(), value.clone())));

    let launcher = launcher::of(evidence, failure);
    let applies = |case: &&Case| {
        (case.launchers.is_empty() || case.launchers.iter().any(|it| Some(&**it) == launcher))
            && case.when.as_ref().is_none_or(|when| when.is_match(failure))
    };
    let cases = || error_patterns.cases.iter().filter(applies);
    // In the generic text, leave an unknown `{name}` as it is: the braces may be literal.
    let as_written = |text: &str| {
        let value = |name: &str| values.get(name).cloned().or_else(|| Some(format!("{{{name}}}")));
        fill(text, value).unwrap_or_default()
    };

    let cause =
        cases().find_map(|case| fill(case.cause.as_ref()?, |name| values.get(name).cloned()));
    let fixes = match cases().filter(|_| !is_reworded).find_map(|case| fix(case, &values)) {
        Some(fix) => vec![fix],
        None => {
            let steps = known.entry.playbook.fix_steps.iter();
            steps.map(|step| Fix::manual(one_line(&as_written(step)))).collect()
        }
    };
    let cause = one_line(&cause.unwrap_or_else(|| as_written(&error_patterns.cause)));
    let mut diagnosis =
        Diagnosis::new(known.kind, cause).evidence(truncate(&one_line(&line), MAX_LINE_CHARS));
    (diagnosis.fixes, diagnosis.captures, diagnosis.restart) =
        (fixes, captures, error_patterns.restart);
    diagnosis
}

fn fix(case: &Case, values: &Values) -> Option<Fix> {
    let mut fix =
        Fix::manual(one_line(&fill(case.fix.as_ref()?, |name| values.get(name).cloned())?));
    if let Some(command) = &case.command {
        // Quote each value as one shell word, since it comes from the failing program's output.
        fix = fix.command(one_line(&fill(command, |name| Some(shell_word(values.get(name)?)))?));
    }
    Some(fix)
}

/// The text with each `{name}` replaced, or `None` if one has no value.
fn fill(text: &str, value: impl Fn(&str) -> Option<String>) -> Option<String> {
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    let mut parts = text.split('{');
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once('}').filter(|(name, _)| is_name(name)) {
            Some((name, rest)) => filled.extend([&*value(name)?, rest]),
            None => filled.extend(["{", part]),
        }
    }
    Some(filled)
}
