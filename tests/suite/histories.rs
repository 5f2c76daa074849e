//! One verdict, whatever the reference: a seeded property over histories of edits and updates.

use std::collections::BTreeSet;
use std::path::Path;

use cubinspect::{Output, Scanner};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use crate::harness::{Folder, fixture, fixture_path, items};

/// The builds that the one real binary of a history goes through.
const BINARIES: [&str; 3] = ["nbody.base", "nbody.unroll8", "nbody.precise"];
const WORDS: [&str; 8] =
    ["float", "unsigned long", "half", "8", "128", "true", "ns::Add", "ns::Max<int>"];

/// A kernel of the other libraries, which are written as saved reports of real kernels.
#[derive(Clone, PartialEq)]
struct Kernel {
    file: String,
    template: String,
    arguments: Vec<String>,
    /// An index into the real kernels.
    body: usize,
    has_sm_80: bool,
}

struct History<'a> {
    random: TestRng,
    bodies: &'a [Value],
    kernels: Vec<Kernel>,
    binary: usize,
    edits: usize,
}

fn document(output: &impl Output) -> Value {
    let mut text = Vec::new();
    output
        .write(&mut text, cubinspect::Format::Json, &cubinspect::WriteOptions::default())
        .unwrap();
    serde_json::from_slice(&text).unwrap()
}

impl History<'_> {
    fn below(&mut self, count: usize) -> usize {
        self.random.random_range(0..count)
    }

    fn word(&mut self) -> String {
        WORDS[self.below(WORDS.len())].to_owned()
    }

    fn add_template(&mut self) {
        let (file, template) =
            (["a.so", "p/b.so", "lib12.so"][self.below(3)], format!("op{}x", self.edits));
        // Every other one has names that a baseline shortens, some with a lambda in the middle.
        let padding = vec!["cub::iterator<long, use_default>".to_owned(); 3 * self.below(2)];
        let (count, has_lambda) = (self.below(3), self.below(3) == 0);
        for number in 0..=self.below(4) {
            let mut own = Vec::from_iter((0..count).map(|_| self.word()));
            own.extend(has_lambda.then(|| format!("f()::{{lambda()#{}}}", number + 1)));
            let (arguments, body) =
                ([&padding[..], &own, &padding].concat(), self.below(self.bodies.len()));
            let (file, template) = (file.to_owned(), template.clone());
            self.kernels.push(Kernel { file, template, arguments, body, has_sm_80: true });
        }
        self.edits += 1;
    }

    fn edit(&mut self) {
        let (at, word, body) =
            (self.below(self.kernels.len()), self.word(), self.below(self.bodies.len()));
        let (chosen, kind, place, fresh) =
            (self.kernels[at].clone(), self.below(16), self.below(9), self.edits);
        self.edits += 1;
        match kind {
            0 => self.add_template(),
            1 if self.kernels.len() > 8 => _ = self.kernels.remove(at),
            2 => self.kernels.push(Kernel {
                arguments: [&[word][..], &chosen.arguments].concat(),
                body,
                ..chosen
            }),
            3 => self.kernels.push(Kernel { file: "lib13.so".to_owned(), body, ..chosen }),
            4 => self.binary = self.below(BINARIES.len()),
            5 => self.kernels.iter_mut().filter(|each| each.file == chosen.file).for_each(|each| {
                each.file = format!("q/{}.so", "x".repeat(fresh));
            }),
            _ => {
                for each in self.kernels.iter_mut().filter(|each| each.template == chosen.template)
                {
                    let arguments = &mut each.arguments;
                    match kind {
                        6 | 7 => arguments.insert(place.min(arguments.len()), word.clone()),
                        8 => arguments
                            .iter_mut()
                            .for_each(|text| *text = text.replace("ns::", "ns::My")),
                        9 => arguments.iter_mut().for_each(|text| *text = text.replace("#", "#1")),
                        10 => each.template = format!("detail::{}", each.template),
                        11 => each.template += "_rows",
                        12 => each.template = format!("new{fresh}y"),
                        13 => each.file = "moved.so".to_owned(),
                        14 => each.has_sm_80 ^= true,
                        _ => {}
                    }
                }
                if self.below(2) == 0 {
                    self.kernels[at].body = body;
                }
            }
        }
    }

    /// The kernels are in a new order each time.
    fn write(&mut self, folder: &Folder, side: &str) {
        let files =
            Vec::from_iter(BTreeSet::from_iter(self.kernels.iter().map(|each| each.file.clone())));
        let module = |(at, arch)| {
            let file: &String = &files[at / 2];
            json!({ "id": at, "kind": "cubin", "arch": arch, "artifact": format!("{side}/{file}"),
                "fatbin": at / 2, "fatbin_offset": 0, "offset": at, "functions": [], "diagnostics": [] })
        };
        let modules =
            ["sm_80", "sm_90"].into_iter().cycle().take(2 * files.len()).enumerate().map(module);
        let modules = Vec::from_iter(modules);
        let mut kernels = Vec::new();
        for kernel in self.kernels.clone() {
            let name = match kernel.arguments.join(", ") {
                arguments if arguments.is_empty() => kernel.template,
                arguments => format!("{}<{arguments}>", kernel.template),
            };
            let first = 2 * files.iter().position(|file| *file == kernel.file).unwrap();
            for module in &modules[first + usize::from(!kernel.has_sm_80)..first + 2] {
                let mut record = self.bodies[kernel.body].clone();
                (record["name"], record["module"]) = (name.clone().into(), module["id"].clone());
                (record["arch"], record["artifact"]) =
                    (module["arch"].clone(), module["artifact"].clone());
                kernels.insert(self.below(kernels.len() + 1), record);
            }
        }
        let head = r#"{"schema_version":1,"complete":true,"labels":{},"unreadable":[]"#;
        let text = format!(r#"{head},"modules":{},"kernels":{}}}"#, json!(modules), json!(kernels));
        folder.write(
            &format!("{side}/report.json"),
            text.replace(
                &format!("\"{side}/"),
                &format!("\"{}/", folder.path(side).display().to_string().replace('\\', "/")),
            ),
        );
        folder.write(
            &format!("{side}/nbody.cubin"),
            fixture(&format!("edits/{}.cubin", BINARIES[self.binary])),
        );
    }
}

/// What became of each kernel, and why it is worse if it is.
fn verdicts(comparison: &Value) -> Vec<String> {
    let changes = items(&comparison["changes"]).iter().filter(|each| each["status"] != "changed");
    let verdict = |change: &Value| {
        // A baseline's id has no mark, and its paths no folders.
        let id = change["id"].as_str().unwrap().split(" @").next().unwrap();
        let file = change["artifact"].as_str().unwrap().rsplit('/').next().unwrap();
        let keys = ["arch", "status", "basis", "work_ratio", "worse_at_block_sizes"];
        format!("{file} {id} {}", keys.map(|key| change[key].to_string()).join(" "))
    };
    let mut all: Vec<_> = changes.map(verdict).collect();
    all.sort();
    all
}

#[test]
fn a_build_its_report_and_its_baseline_give_one_verdict() {
    let scanner = Scanner::new().allow_incomplete(true).deny("register-spill");
    let sources = ["base", "spills-grow", "stack", "registers"]
        .map(|each| format!("cases/gate.{each}.fatbin"));
    let sources = sources.into_iter().chain(BINARIES.map(|each| format!("edits/{each}.cubin")));
    let real = document(
        &Scanner::new()
            .code(true)
            .arch("sm_90")
            .scan(sources.map(|each| fixture_path(&each)))
            .unwrap(),
    );
    let mut seen = BTreeSet::new();
    for seed in 0..6 {
        let random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
        let mut history = History {
            random,
            bodies: items(&real["kernels"]),
            kernels: Vec::new(),
            binary: 0,
            edits: 0,
        };
        (0..5).for_each(|_| history.add_template());
        let folder = Folder::new();
        let [old, new, report, base, next] =
            ["old", "new", "old.json", "base", "next"].map(|name| folder.path(name));
        let update = |build: &Path, file: &Path| {
            scanner.clone().baseline(file).update_baseline([build]).unwrap()
        };
        history.write(&folder, "old");
        update(&old, &base);
        for step in 0..4 {
            (0..3).for_each(|_| history.edit());
            history.write(&folder, "new");
            folder.write(
                "old.json",
                document(&scanner.clone().code(true).scan([&old]).unwrap()).to_string(),
            );
            let checks = [&old, &report, &base]
                .map(|each| document(&scanner.clone().baseline(each).check([&new]).unwrap()));
            let expected = verdicts(&checks[0]["comparison"]);
            for check in &checks[1..] {
                assert_eq!(verdicts(&check["comparison"]), expected, "seed {seed}, step {step}");
                assert_eq!(check["summary"], checks[0]["summary"], "seed {seed}, step {step}");
                assert_eq!(check["complete"], checks[0]["complete"], "seed {seed}, step {step}");
            }
            let _ = std::fs::remove_file(&next);
            update(&new, &next);
            let reviewed = document(&scanner.compare(&base, &next).unwrap());
            assert_eq!(verdicts(&reviewed), expected, "seed {seed}, step {step}");
            update(&new, &base);
            assert_eq!(folder.read("base"), folder.read("next"), "seed {seed}, step {step}");

            let worse = items(&reviewed["changes"]).iter().filter(|each| each["status"] == "worse");
            for change in worse {
                seen.insert(change["basis"].as_str().unwrap().to_owned());
                seen.extend(
                    change["reasons"].to_string().contains("the work").then(|| "work".to_owned()),
                );
            }
            history.write(&folder, "old");
        }
    }
    for kind in ["name", "arguments", "renamed", "architecture", "work"] {
        assert!(seen.contains(kind), "no history made a kernel worse by {kind}: {seen:?}");
    }
}
