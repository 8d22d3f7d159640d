//! What a device says of the built-in rules, in plain words.

use std::fmt;

use warplens_sim::Profile;

use crate::probe::{APPROXIMATE, Conclusion, Number, Standing, Status};
use crate::rules::statement;

pub struct Findings<'a> {
    pub built_in: &'a Profile,
    pub learned: &'a Profile,
    pub conclusions: &'a [Conclusion],
}

const CONFIRMED: &str = "Confirmed";
const REFUTED: &str = "Refuted";
const UNTESTED: &str = "Not tested";

impl Findings<'_> {
    /// Its heading, and what to say under that.
    fn finding(&self, Conclusion { rule, status, text, .. }: &Conclusion) -> (&'static str, String) {
        let (ours, theirs) = (statement(self.built_in, rule), statement(self.learned, rule));
        match status {
            Status::Fitted if rule == APPROXIMATE => (CONFIRMED, text.clone()),
            Status::NoFit if rule == APPROXIMATE => (REFUTED, text.clone()),
            Status::Fitted if ours == theirs => (CONFIRMED, ours),
            Status::Fitted => (REFUTED, format!("\nwarplens says: {ours}\nthis GPU:      {theirs}")),
            Status::NoFit => (REFUTED, format!("\nwarplens says: {ours}\nno rule that we know fits this GPU: {text}")),
            Status::Skipped | Status::Failed => (UNTESTED, text.clone()),
        }
    }

    fn write_timing(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let numbers = self.conclusions.iter().flat_map(|it| it.numbers.iter().map(move |number| (&it.rule, number)));
        let count = |wanted: fn(&Number) -> bool| numbers.clone().filter(|(_, number)| wanted(number)).count();
        let all = count(|_| true);
        if all == 0 {
            return Ok(());
        }
        let (confirmed, corrected) = (count(|it| it.is_known() && it.value == it.was), count(|it| it.value != it.was));
        let unexplained = count(|it| it.standing == Standing::NoFit);
        let open = all - confirmed - corrected - unexplained;
        let counts = format!(
            "{confirmed} confirmed, {corrected} that fit better with another value, {unexplained} that no value fits"
        );
        writeln!(f, "Timing numbers: {counts}, and {open} not settled here")?;
        for (rule, Number { name, was, value, .. }) in numbers.filter(|(_, number)| number.value != number.was) {
            writeln!(f, "  {rule} {name}: {value}, not {was}")?;
        }
        writeln!(f)
    }
}

impl fmt::Display for Findings<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let rules = self.conclusions.iter().filter(|conclusion| conclusion.numbers.is_empty());
        let findings = Vec::from_iter(rules.map(|conclusion| (&conclusion.rule, self.finding(conclusion))));
        for heading in [CONFIRMED, REFUTED, UNTESTED] {
            let own = Vec::from_iter(findings.iter().filter(|(_, finding)| finding.0 == heading));
            writeln!(f, "{heading}: {}", if own.is_empty() { "none".into() } else { own.len().to_string() })?;
            for (rule, (_, text)) in own {
                writeln!(f, "  {}", format!("{rule}: {text}").replace(" \n", "\n").replace('\n', "\n    "))?;
            }
            writeln!(f)?;
        }
        self.write_timing(f)
    }
}
