//! Runs Yosys, which turns a harness into gates, and ABC, which searches them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Looks for runs of up to 80 cycles from power-on. It gives up after a minute of its own CPU time.
const SEARCH: &str = "bmc3 -F 80 -T 60";

/// Follows `model.ys` and an `opt_clean`. Refuses a signal that nothing drives, and frees each `x`.
const SETTLE: &str = "check -assert; setundef -anyseq; opt_expr -keepdc";

/// How a proof is closed. Either holds for any number of cycles.
#[derive(Clone, Copy)]
pub enum Method {
    /// The claims, having held for this many cycles, hold in the next.
    Induction(usize),
    /// ABC finds the invariants itself.
    Pdr,
}

/// Which of a harness's statements count.
#[derive(Clone, Copy)]
pub enum Goal {
    /// All promises and invariants.
    Proof,
    /// The states that must be reached.
    States,
    /// One promise, which is to fail.
    Promise(&'static str),
}

/// A harness and its block, in a folder that stays after the test.
pub struct Model {
    folder: PathBuf,
}

impl Model {
    pub fn new(name: &str, harness: &str, verilog: &str, header: &str, goal: Goal) -> Self {
        let (claims, unused) = match goal {
            Goal::Proof => ("c:promise_* c:invariant_* %u".to_owned(), "c:narrow_*"),
            Goal::States => ("c:reach_*".to_owned(), ""),
            Goal::Promise(name) => (format!("c:promise_{name}_holds"), ""),
        };
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("proofs");
        let folder = folder.join(harness).join(name);
        if folder.exists() {
            fs::remove_dir_all(&folder).unwrap();
        }
        fs::create_dir_all(&folder).unwrap();
        let model = Self { folder };
        let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("proofs");
        std::os::unix::fs::symlink(sources, model.folder.join("proofs")).unwrap();

        model.write("dut.v", verilog);
        model.write("dut.svh", header);
        model.write(
            "model.ys",
            &format!(
                "read_verilog -formal -sv dut.v
read_verilog -formal -sv -noautowire -defer proofs/rams.sv
read_verilog -formal -sv -noautowire -I. proofs/{harness}.sv
hierarchy -check -top harness
proc -norom -noopt
flatten
select -assert-any {claims}
delete t:$assert {claims} %d {unused}
"
            ),
        );
        model.yosys(&format!(
            "script model.ys; opt_clean -purge; {SETTLE}; \
             simplemap r:WIDTH=512 r:Y_WIDTH=512 r:Y_WIDTH=384; opt_clean -purge; \
             wreduce -keepdc; techmap -map proofs/shift.v t:$shl; \
             techmap t:$lt t:$le t:$gt t:$ge t:$sh* t:$pmux t:$mul t:$neg; \
             setundef -anyseq; aigmap; simplemap; write_aiger -zinit model.aig"
        ));
        model
    }

    /// Shows that the claims always hold, or says how they fail.
    pub fn prove(&self, method: Method) -> Result<(), String> {
        let proved = match method {
            Method::Induction(cycles) => {
                let frames = cycles + 1;
                // The step is one formula: from any state, the last frame fails and no earlier one
                // does. Glucose solves it some ten times faster than ABC's own `ind`.
                let log = self.abc(&format!(
                    "orpos; bmc3 -F {frames}; scleanup; frames -F {frames}; \
                     swappos -N {cycles}; constr -N {cycles}; fold; comb; cone -O 0; strash; \
                     &get; &glucose"
                ));
                log.contains(&format!("No output asserted in {frames} frames"))
                    && log.contains("UNSATISFIABLE")
            }
            Method::Pdr => self.abc("orpos; pdr").contains("Property proved"),
        };
        if proved {
            return Ok(());
        }
        Err(match (self.counterexample(), method) {
            (Some(cycles), _) => self.waves(cycles),
            (None, Method::Induction(cycles)) => {
                let search = format!("-tempinduct-inductonly -maxsteps {cycles}");
                format!(
                    "from a state that may be unreachable, {}",
                    self.trace(&search)
                )
            }
            (None, Method::Pdr) => format!("not proved; see {}", self.folder.display()),
        })
    }

    /// The length of the shortest run from power-on that breaks a claim.
    pub fn counterexample(&self) -> Option<usize> {
        let log = self.abc(&format!("orpos; {SEARCH}"));
        let (frame, _) = log
            .split_once("was asserted in frame ")?
            .1
            .split_once('.')?;
        Some(frame.parse::<usize>().unwrap() + 1)
    }

    /// Shows that each claim is broken by some run.
    pub fn break_all(&self) -> Result<(), String> {
        let log = self.abc(&format!("{SEARCH} -a"));
        match log.contains("outputs are found to be SAT") {
            true => Ok(()),
            false => Err(format!("see {}\n{log}", self.folder.display())),
        }
    }

    /// Writes a counterexample of this length as waves, and says what it breaks.
    pub fn waves(&self, cycles: usize) -> String {
        self.trace(&format!("-seq {cycles} -prove-skip {}", cycles - 1))
    }

    fn trace(&self, search: &str) -> String {
        let log = self.yosys(&format!(
            "script model.ys; opt_clean; {SETTLE}; opt_clean; \
             sat {search} -prove-asserts -set-assumes -show-public -dump_vcd waves.vcd"
        ));
        let broken = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, name, "0", ..] if name.starts_with("\\promise_") => Some(name[1..].to_owned()),
            [_, name, "0", ..] if name.starts_with("\\invariant_") => Some(name[1..].to_owned()),
            _ => None,
        };
        let mut names: Vec<_> = log.lines().filter_map(broken).collect();
        names.sort();
        names.dedup();
        let waves = self.folder.join("waves.vcd");
        format!("{} fails: {}", names.join(" and "), waves.display())
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.join(name), text).unwrap();
    }

    /// A warning, such as one of a signal that is too narrow, counts as an error.
    fn yosys(&self, script: &str) -> String {
        self.run("yosys", &["-e", ".", "-p", script])
    }

    fn abc(&self, script: &str) -> String {
        let script = format!("read_aiger model.aig; fold; strash; {script}");
        self.run("yosys-abc", &["-c", &script])
    }

    fn run(&self, program: &str, arguments: &[&str]) -> String {
        let mut command = Command::new(program);
        let output = command.args(arguments).current_dir(&self.folder).output();
        let output = output.unwrap_or_else(|error| panic!("{program}: {error}; run `make setup`"));
        let log = String::from_utf8_lossy(&output.stdout).into_owned();
        self.write(&format!("{program}.log"), &log);
        assert!(
            output.status.success(),
            "{program} failed in {}: {}",
            self.folder.display(),
            String::from_utf8_lossy(&output.stderr)
        );
        log
    }
}
