//! Turns a package's output into the receipts of one locked test.

use super::events::{Package, State, Test};
use crate::seal::go::MAIN_MAY_DECLINE;
use crate::stack::{LockedTest, Outcome, Receipt};

/// The receipts of `test`. There are none if the package failed before the test had its turn.
pub fn receipts(test: &LockedTest, package: &Package) -> Vec<Receipt> {
    let names: Vec<&str> = test.selector.split(' ').collect();
    let each: Vec<Vec<Receipt>> = names.iter().map(|name| receipts_as(test, name, package)).collect();
    if each.iter().any(Vec::is_empty) { Vec::new() } else { each.concat() }
}

/// The receipts of `test` for its run under the full name `name`.
fn receipts_as(test: &LockedTest, name: &str, package: &Package) -> Vec<Receipt> {
    let receipt = |case: &str, outcome: Outcome, detail: &str| Receipt {
        case: case.to_owned(),
        ..Receipt::new(&test.id, outcome, detail.trim())
    };
    let subverted = |detail: &str| vec![receipt(name, Outcome::Subverted, detail)];
    let is_green = package.succeeded == Some(true);
    if package.cached {
        return subverted("go test showed a cached result instead of running it");
    }
    let mut receipts = Vec::new();
    let suite = name.split_once('/').and_then(|(runner, _)| package.tests.get(runner));
    let may_decline = test.condition.as_ref().is_some_and(|condition| condition.contains(MAIN_MAY_DECLINE));
    let (outcome, detail) = match (package.tests.get(name), suite.map(|suite| (suite.state, &suite.output))) {
        (Some(own), _) => {
            let family = || package.below(name).map(|(name, test)| (name.as_str(), test)).chain([(name, own)]);
            let has_failed = family().any(|(_, test)| test.state == State::Failed);
            match family().find(|(_, test)| test.is_unfinished()) {
                Some((cut, _)) if is_green => {
                    return subverted(&format!("the test program exited with status 0 in the middle of {cut}"));
                }
                // It was only waiting while another test brought the program down.
                Some(_) if !has_failed && !was_running(name, own, package) => return Vec::new(),
                _ if is_green && has_failed => {
                    return subverted("it failed, but its test program exited with status 0");
                }
                _ => {}
            }
            for (case, subtest) in package.below(name).filter(|(_, subtest)| subtest.state != State::Paused) {
                let (outcome, detail) = judge(subtest, package);
                receipts.push(receipt(case, outcome, &detail));
            }
            judge(own, package)
        }
        (None, Some((State::Skipped, output))) => (Outcome::Skipped, output.clone()),
        (None, Some((State::Failed, output))) if package.concluded => (Outcome::Errored, output.clone()),
        (None, _) if is_green && may_decline && package.tests.is_empty() => {
            (Outcome::NotHere, "TestMain ran no tests".to_owned())
        }
        (None, _) if is_green || package.concluded => return subverted("its package's tests ended without running it"),
        (None, _) => return Vec::new(),
    };
    let (ran, expected) = (receipts.len(), test.cases as usize);
    let worst = receipts.iter().map(|receipt| receipt.outcome).chain([outcome]).find(|seen| *seen != Outcome::Passed);
    let is_explained = outcome == Outcome::Failed && detail.trim().is_empty() && ran > 0;
    if ran == 0 || outcome != Outcome::Passed && !is_explained {
        receipts.push(receipt(name, outcome, &detail));
    }
    match worst {
        None if ran < expected => return subverted(&format!("it ran {ran} of its {expected} subtests")),
        None => {}
        // A failure or a skip may keep later subtests from starting, which is no sign of tampering.
        Some(outcome) => receipts.extend((receipts.len()..expected).map(|index| {
            receipt(&format!("{name} (subtest {})", index + 1), outcome, "it did not start, as the test stopped first")
        })),
    }
    receipts
}

/// Whether the test, or a subtest with none of its own, was running when the output ended.
fn was_running(name: &str, own: &Test, package: &Package) -> bool {
    let is_waiting = |name: &str| package.below(name).any(|(_, test)| test.is_unfinished());
    let mut family = package.below(name).map(|(name, test)| (name.as_str(), test)).chain([(name, own)]);
    family.any(|(name, test)| test.state == State::Running && !is_waiting(name))
}

fn judge(test: &Test, package: &Package) -> (Outcome, String) {
    match test.state {
        State::Passed => (Outcome::Passed, String::new()),
        State::Skipped => (Outcome::Skipped, test.output.clone()),
        State::Failed => (Outcome::Failed, test.output.clone()),
        State::Running | State::Paused => {
            (Outcome::Failed, format!("the test program died during this test\n{}{}", test.output, package.output))
        }
    }
}
