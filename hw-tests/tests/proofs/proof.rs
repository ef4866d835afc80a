//! What makes a proof count: it holds for every shape, is not vacuous, and fails on planted faults.

use std::collections::HashSet;

use crate::instance::Instance;
use crate::probes;
use crate::prover::{Goal, Method, Model};

pub struct Proof {
    /// The name of a file in `hw-tests/proofs`, less its `.sv`.
    pub harness: &'static str,
    /// It applies to each block that [has](Instance::has) these.
    pub parts: &'static [&'static str],
    /// The children, at any depth, whose outputs are left free.
    pub cuts: &'static [&'static str],
    pub method: Method,
    pub faults: &'static [Fault],
}

/// An edit to the generated Verilog.
pub struct Fault {
    pub right: &'static str,
    pub wrong: &'static str,
    /// The promise that must fail. No invariant counts.
    pub breaks: &'static str,
}

impl Proof {
    pub fn check(&self) {
        let shapes = self.shapes();
        for (instance, verilog) in &shapes {
            let title = instance.title();
            let model = self.model(&title, instance, verilog, Goal::Proof);
            if let Err(failure) = model.prove(self.method) {
                panic!("{title}: {failure}");
            }
        }

        let (instance, verilog) = &shapes[0];
        let model = self.model("reach", instance, verilog, Goal::States);
        if let Err(failure) = model.break_all() {
            panic!("a state of {} is not reached: {failure}", self.harness);
        }

        assert!(!self.faults.is_empty());
        for (number, fault) in self.faults.iter().enumerate() {
            let model = self.planted(&format!("fault-{number}"), fault, &shapes[0]);
            let Some(cycles) = model.counterexample() else {
                panic!("`{}` does not break {}", fault.wrong, fault.breaks);
            };
            if std::env::var_os("VIADUCT_PROOF_WAVES").is_some() {
                println!("`{}`: {}", fault.wrong, model.waves(cycles));
            }
        }
        println!("{}: {} shapes", self.harness, shapes.len());
    }

    /// One instance for each distinct Verilog text. The first has the shallowest RAM, so that a
    /// short run can fill it.
    pub fn shapes(&self) -> Vec<(Instance, String)> {
        let mut seen = HashSet::new();
        let mut shapes = Vec::new();
        for instance in Instance::all() {
            if instance.has(self.parts) {
                let verilog = instance.verilog(self.cuts);
                if seen.insert(verilog.clone()) {
                    shapes.push((instance, verilog));
                }
            }
        }
        assert!(!shapes.is_empty(), "no block has {:?}", self.parts);
        shapes.sort_by_key(|(instance, _)| instance.size());
        shapes
    }

    pub fn planted(&self, name: &str, fault: &Fault, shape: &(Instance, String)) -> Model {
        let (instance, verilog) = shape;
        let (right, title) = (fault.right, instance.title());
        assert!(verilog.contains(right), "{title} has no `{right}`");
        let goal = Goal::Promise(fault.breaks);
        self.model(name, instance, &verilog.replace(right, fault.wrong), goal)
    }

    fn model(&self, name: &str, instance: &Instance, verilog: &str, goal: Goal) -> Model {
        let header = probes::header(instance, self.cuts);
        Model::new(name, self.harness, verilog, &header, goal)
    }
}
