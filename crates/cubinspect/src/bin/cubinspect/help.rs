//! The examples at the end of each command's `--help`.

use clap::Command;

/// What it does, and its arguments.
type Example = (&'static str, &'static str);

pub(crate) const EXAMPLES: &[(&str, &[Example])] = &[
    (
        "report",
        &[
            (
                "List the kernels that use the most registers",
                "report libfoo.so --gpu h100 --sort registers",
            ),
            (
                "List the kernels that ran, by their time",
                "report libfoo.so --profile trace.json --launched",
            ),
            ("Save a report to gate against", "report libfoo.so --code --json -o main.json"),
        ],
    ),
    (
        "check",
        &[
            (
                "Record a baseline",
                "check libfoo.so --baseline cubinspect.baseline --update-baseline",
            ),
            (
                "Fail if a kernel got worse",
                "check libfoo.so --baseline cubinspect.baseline --locked",
            ),
            ("Require a wheel to run on two GPUs", "check foo.whl --target a100,h100"),
            (
                "Require tensor cores and no spills",
                "check libfoo.so -k gemm --require tensor --max-spills 0",
            ),
        ],
    ),
    (
        "diff",
        &[
            ("See what an edit changed", "diff old/libfoo.so new/libfoo.so"),
            (
                "Prove that a refactoring left the code alone",
                "diff old.cubin new.cubin --deny code-change",
            ),
            ("Review an update of the baseline", "diff old.baseline new.baseline"),
        ],
    ),
    ("trend", &[("Plot three releases", "trend v1.json v2.json v3.json -f html -o trend.html")]),
    (
        "coverage",
        &[
            ("List every GPU, with the driver that it needs", "coverage foo.whl"),
            ("Find the kernels that one GPU cannot run", "coverage foo.whl --gpu rtx5090"),
        ],
    ),
    (
        "show",
        &[
            ("Find what limits a kernel", "show libfoo.so -k gemm --gpu h100 --block-size 256"),
            (
                "Estimate the work of one launch",
                "show k.cubin --block-size 256 --grid 4096 --argument 2=1048576",
            ),
            ("List the instructions of its main loop", "show k.cubin --loop main"),
        ],
    ),
    (
        "tune",
        &[
            ("Find the best launch bounds", "tune libfoo.so -k gemm --gpu h100 --block-size 256"),
            ("Do so for a Triton kernel", "tune ~/.triton/cache -k matmul"),
        ],
    ),
    ("size", &[("Find what to cut from a wheel", "size foo.whl")]),
    (
        "occupancy",
        &[
            ("From numbers", "occupancy --gpu h100 --registers 72 --shared 16KiB --block-size 256"),
            (
                "From a line that ptxas printed",
                "occupancy --arch sm_86 'ptxas info : Used 40 registers, 8192 bytes smem'",
            ),
        ],
    ),
    (
        "launch",
        &[
            (
                "Choose a block and a grid for an image",
                "launch libblur.so -k rows --gpu h200 --problem 1920x1080",
            ),
            ("Do so for a GPU that is not listed", "launch blur.cubin --arch sm_89 --sm-count 46"),
        ],
    ),
    (
        "bounds",
        &[
            (
                "Find the launch bounds that cap registers at 48",
                "bounds --arch sm_80,sm_86 --block-size 256 --registers 48",
            ),
            (
                "Find the register cap that two blocks give",
                "bounds --gpu h100 --block-size 256 --min-blocks 2",
            ),
            (
                "List the caps at which a kernel gains a block",
                "bounds libblur.so -k rows --block-size 256",
            ),
        ],
    ),
    ("rules", &[("Explain one rule", "rules register-spill")]),
];

pub(crate) fn with_examples(mut command: Command) -> Command {
    for (name, examples) in EXAMPLES {
        let each = examples.iter().map(|(what, line)| format!("  {what}:\n    cubinspect {line}"));
        let text = format!("Examples:\n{}", Vec::from_iter(each).join("\n\n"));
        command = command.mut_subcommand(name, |subcommand| {
            subcommand.after_help("--help has every option, and examples.").after_long_help(text)
        });
    }
    command
}
