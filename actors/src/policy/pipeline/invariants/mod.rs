//! The pipeline against a simulated world, which answers late, twice and out of order.
//!
//! `world` drives a run, `answers` performs its effects, and `witness` holds the invariants.

mod answers;
mod dice;
mod examples;
mod remote;
mod scenario;
mod witness;
mod world;

use std::cell::RefCell;
use std::collections::BTreeSet;

use proptest::prelude::any;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use proptest::{collection, option, sample};

use dice::{Dice, Trouble};
use scenario::Scenario;
use witness::Milestone;
use world::World;

const CASES: u32 = 512;
const MOVES: usize = 120;

#[test]
fn the_invariants_hold_in_histories_that_reach_every_milestone() {
    let config = Config {
        cases: CASES,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    };
    let rolls = collection::vec(any::<u8>(), 1..500);
    let constant = option::weighted(0.3, sample::select(Trouble::ALL.to_vec()));
    let reached = RefCell::new(BTreeSet::new());

    let result = TestRunner::new(config).run(&(rolls, constant), |(rolls, constant)| {
        let mut dice = Dice::new(rolls, constant);
        let mut world = World::new(Scenario::drawn(&mut dice), dice);
        for _ in 0..MOVES {
            world.play();
        }
        world.leave_alone();
        world.restart();
        reached.borrow_mut().extend(world.witness.reached);
        Ok(())
    });

    if let Err(failure) = result {
        panic!("{failure}");
    }
    assert_eq!(reached.into_inner(), BTreeSet::from(Milestone::ALL));
}

#[test]
fn no_trouble_that_never_lets_up_keeps_a_run_going() {
    for trouble in Trouble::ALL {
        for scenario in [Scenario::usual(), Scenario::without_a_forge()] {
            World::new(scenario, Dice::new(vec![0], Some(trouble))).leave_alone();
        }
    }
}
