use super::event::{Event, Fault, Kind};
use super::executor::{Executor, Limits, Run};
use super::generate::Generator;
use super::plan::{Op, Pass, Plan, Shape, Slot};
use super::program::{Call, Node};
use super::random::Random;
use super::search::{self, Share};
use super::wire::Wire;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

const TEXT: Slot = Slot { ty: 0, pass: Pass::Owned };
const STACK: Slot = Slot { ty: 1, pass: Pass::Owned };
const PARSE: usize = 0;
const PUSH: usize = 2;

/// `parse(text)`, `new()`, `push(stack, text)` and `top(stack)`.
fn plan() -> &'static Plan {
    let op = |params: &[Slot], output| Op { params: params.into(), output, weight: 1, ..Op::default() };
    let ops = vec![
        op(&[TEXT], None),
        op(&[], Some(STACK)),
        Op { alters: true, ..op(&[STACK, TEXT], None) },
        op(&[STACK], None),
    ];
    Box::leak(Box::new(Plan { shapes: vec![Shape::Text, Shape::Built], ops, ..Plan::default() }))
}

/// `parse` fails on a prefix that only coverage leads to, and `top` after three pushes.
#[derive(Default)]
struct Subject {
    deepest: usize,
}

impl Executor for Subject {
    fn run(&mut self, programs: &Arc<[Call]>, limits: Limits) -> io::Result<Vec<Run>> {
        let run = |program: &Call| {
            let (depth, fails) = match &program.args[..] {
                [Node::Text(text)] => {
                    (text.bytes().zip(*b"<!-").take_while(|(a, b)| a == b).count(), text.starts_with("<!-"))
                }
                [Node::Call(stack)] => (0, stack.steps.iter().map(|step| step.times).sum::<u32>() >= 3),
                _ => (0, false),
            };
            let novel = limits.learn && !fails && depth > self.deepest;
            self.deepest = if novel { depth } else { self.deepest };
            let fault = fails.then(|| Fault { place: program.op.to_string(), ..Fault::new(Kind::Panic, program.op) });
            Run { fault, novel, accepted: !fails, cost: 100 + program.size() as u64, ..Run::default() }
        };
        Ok(programs.iter().map(run).collect())
    }

    fn run_alone(&mut self, _: &Call, _: Duration) -> io::Result<Option<Fault>> {
        Ok(None)
    }

    fn newly_reached(&mut self) -> Vec<usize> {
        Vec::new()
    }

    fn runs_to_saturate(&self) -> u64 {
        5_000
    }
}

fn found(name: &str) -> Vec<Call> {
    let dir = std::env::temp_dir().join(format!("forge-search-{name}-{}", std::process::id()));
    std::fs::create_dir_all(&dir).unwrap();
    let (share, end) = (Share { seed: 1, worker: 0, workers: 1 }, Instant::now() + Duration::from_secs(600));
    search::run(plan(), &mut Subject::default(), &dir, &[], share, end).unwrap();
    let events = Event::decode_all(&std::fs::read(dir.join("log")).unwrap());
    std::fs::remove_dir_all(dir).unwrap();
    events.into_iter().filter_map(|event| if let Event::Found(it) = event { Some(it.program) } else { None }).collect()
}

#[test]
fn a_search_follows_coverage_builds_sequences_shrinks_and_repeats() {
    let programs = found("first");
    assert!(programs.contains(&Call::new(PARSE, vec![Node::Text("<!-".into())])), "{programs:?}");
    let pushes = |program: &Call| match &program.args[..] {
        [Node::Call(stack)] => stack.steps.iter().filter(|step| step.op == PUSH).map(|step| step.times).sum(),
        _ => 0,
    };
    assert!(programs.iter().any(|program| pushes(program) == 3), "{programs:?}");
    assert_eq!(programs, found("second"));
}

#[test]
fn programs_and_their_mutants_fit_the_plan_and_survive_the_wire() {
    let plan = plan();
    let mut generator = Generator::new(plan, Random::new(3), &[]);
    for op in (0..plan.ops.len()).cycle().take(2_000) {
        generator.begin(op, true);
        let parent = generator.program(op);
        let mutant = generator.mutant(&parent);
        assert!(plan.admits(&parent) && plan.admits(&mutant), "{mutant:?}");
        let bytes = mutant.encode();
        assert_eq!(Call::take(&mut &*bytes), Some(mutant));
        assert_eq!(Call::take(&mut &bytes[..bytes.len() - 1]), None);
    }
}

#[test]
fn an_operation_whose_arguments_cannot_be_made_is_left_alone() {
    let generator = Generator::new(plan(), Random::new(3), &[1]);
    assert!(generator.can_call(PARSE) && !generator.can_call(PUSH));
}
