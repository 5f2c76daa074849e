//! `occupancy`, `launch` and `bounds`.

use cubinspect_gpu::{Demand, Limits};
use cubinspect_model::Arch;
use serde_json::json;

use crate::conformance::driver_answers;
use crate::harness::{Folder, Outcome, find, fixture_json, items, json, ptx, run, table};

#[test]
fn the_calculator_agrees_with_the_occupancy_header() {
    for row in table("occupancy.tsv") {
        let [arch, registers, shared, dynamic, barriers, block, blocks, suggested] = &row;
        let limits = Limits::of(arch.parse::<Arch>().unwrap().capability).unwrap();
        let number = |text: &str| text.parse::<u32>().unwrap();
        let demand = Demand {
            registers: number(registers),
            shared_bytes: (number(shared) + number(dynamic)).into(),
            barriers: number(barriers),
            ..Demand::default()
        };
        let metrics =
            [limits.blocks(&demand, number(block)), limits.best_block_size(&demand).unwrap_or(0)];
        assert_eq!(metrics, [number(blocks), number(suggested)], "{row:?}");
    }
}

#[test]
fn the_calculator_gives_the_limiter_the_headroom_and_the_way_up() {
    run("occupancy --gpu rtx3090 --registers 41 --block-size 256")
        .exits(0)
        .stdout_has("5 blocks per SM, 40 of 48 warps, limited by registers")
        .stdout_has("headroom: 7 registers")
        .stdout_has("1 fewer register")
        .stdout_has("By shared memory per block");
    run("occupancy --arch 8.6 --registers 32 --block-size 1x1x128")
        .exits(2)
        .stderr_has("64 threads along z");
    let line = "occupancy --arch 86 --registers 16 --shared 8KiB --block-size 32";
    assert_eq!(json(line)["blocks_per_sm"], 11);
    assert_eq!(json(&format!("{line} --carveout 25"))["blocks_per_sm"], 3);
}

#[test]
fn a_pasted_line_serves_old_or_new() {
    for (arch, pasted, expected) in [
        (
            "sm_90",
            "ptxas info    : Used 26 registers, used 3 barriers, 2048 bytes smem",
            [26, 2048],
        ),
        ("sm_11", "Used 12 registers, 1096+16 bytes smem, 8 bytes cmem[1]", [12, 1112]),
    ] {
        let folder = Folder::new();
        let answer =
            Outcome::of(folder.command(&format!("occupancy -f json --arch {arch}")).arg(pasted))
                .json();
        assert_eq!([&answer["registers"], &answer["shared_bytes"]], expected);
    }
}

#[test]
fn launch_agrees_with_the_drivers_suggestions() {
    let driver = fixture_json("driver.json");
    for (file, rows) in driver_answers(&driver) {
        let answer =
            json(&format!("launch @bin/{file} --gpu h200 --problem 100000000 --dynamic-shared 0"));
        for row in rows {
            let launch = find(&answer["launches"], "kernel", row["name"].clone());
            assert_eq!(
                launch["block"],
                json!([row["suggested_block_size"], 1, 1]),
                "{file}: {launch}"
            );
            assert_eq!(launch["min_grid"], row["suggested_min_grid"], "{file}: {launch}");
        }
    }
}

#[test]
fn a_grid_just_covers_its_problem() {
    for problem in [[1920, 1080, 1], [7, 5, 3], [3, 100_000, 1], [100, 200, 300], [1, 1, 4_000_000]]
    {
        let [x, y, z] = problem;
        let answer = json(&format!(
            "launch @bin/zoo.o --gpu h200 --gpu RTX_3090 --problem {x}x{y}x{z} -k plain -k hungry -k tiled"
        ));
        assert_eq!(items(&answer["launches"]).len(), 6);
        for launch in items(&answer["launches"]) {
            let [block, grid] =
                ["block", "grid"].map(|key| [0, 1, 2].map(|at| launch[key][at].as_u64().unwrap()));
            assert_eq!(grid, [0, 1, 2].map(|at| u64::div_ceil(problem[at], block[at])), "{launch}");
            assert!(grid[1].max(grid[2]) <= 65535 && block[2] <= 64, "{launch}");
            assert!(x < 32 || block[0] % 32 == 0, "{launch}");
            assert!(
                launch["kernel"] == "plain" || block.iter().product::<u64>() <= 256,
                "{launch}"
            );
        }
    }
}

#[test]
fn launch_honours_clusters_required_blocks_and_shared_memory() {
    let first = |line: &str| json(&format!("launch {line}"))["launches"][0].take();
    assert_eq!(first("@bin/zoo.o -k clustered --gpu h200 --problem 1000001")["grid"][0], 978);
    // Under `__block_size__`, an H100 ran a grid of 3x5 as 6x10 blocks.
    let fixed = first("@cases/fixed-block.fatbin --gpu h100 --problem 768x10");
    assert_eq!([&fixed["grid"][0], &fixed["grid"][1]], [3, 5]);
    assert_eq!(
        json("report @cases/fixed-block.fatbin --arch compute_90")["kernels"][0]["grid_counts_clusters"],
        true
    );
    let triton = first("@triton --gpu a100 --problem 4096");
    assert_eq!([&triton["block"][0], &triton["dynamic_shared_bytes"]], [256, 131072]);
    let growing = first("@bin/zoo.o -k dynamic_shared --gpu h200 --dynamic-shared-per-thread 400");
    assert_eq!(growing["dynamic_shared_bytes"], growing["block"][0].as_u64().unwrap() * 400);
    assert!(growing["grid"].is_null());
    assert_eq!(first("@bin/zoo.o -k plain --arch 90 --sm-count 10")["min_grid"], 20);
}

#[test]
fn a_split_gives_each_gpu_its_part() {
    let answer = json("launch @bin/zoo.o -k plain --gpu h200 --gpu a10 --problem 1000000 --split");
    let [first, second] = [0, 1].map(|at| answer["launches"][at]["problem"][0].as_u64().unwrap());
    assert!(first + second == 1_000_000 && first > second);
    assert_eq!(answer["launches"][1]["offset"][0], first);
}

#[test]
fn launch_says_what_it_cannot_answer() {
    run("launch @bin/zoo.o --gpu rtx309").exits(2).stderr_has("GeForce RTX 3090");
    run("launch @bin/zoo.o --gpu t4").exits(2).stderr_has("no kernel image");
    run("launch @bin/zoo.o -k plain --gpu h200 --problem 1x1x9999999").exits(2);
    Folder::new()
        .write("k", ptx("sm_90", ".entry k() { ret; }"))
        .run("launch k --gpu h200")
        .exits(2);
    run("gpus").exits(0).stdout_has("H200");
}

#[test]
fn register_caps_agree_with_ptxas() {
    for [arch, threads, blocks, expected] in table("bounds.tsv") {
        let limits = Limits::of(arch.parse::<Arch>().unwrap().capability).unwrap();
        let cap = limits.register_cap(threads.parse().unwrap(), blocks.parse().unwrap());
        let cap = cap.map_or("ignored".to_owned(), |cap| cap.to_string());
        assert_eq!(cap, expected, "{arch} __launch_bounds__({threads}, {blocks})");
    }
}

#[test]
fn bounds_go_both_ways_and_warn_of_the_shortcut() {
    let line = "bounds --arch sm_86 --block-size 256";
    assert_eq!(json(&format!("{line} --registers 48"))["bounds"][0]["min_blocks"], 5);
    assert_eq!(json(&format!("{line} --min-blocks 2"))["bounds"][0]["register_cap"], 128);
    run(&format!("{line} --arch sm_90 --min-blocks 7"))
        .stdout_has("ptxas ignores 7 blocks")
        .stdout_has("shortcut");
    let forms =
        ["__launch_bounds__(256, 5)", "__maxnreg__(48)", "-maxrregcount=48", ".minnctapersm 5"];
    forms.into_iter().fold(run(&format!("{line} --registers 48")), Outcome::stdout_has);
    run("bounds @bin/zoo.o -k hungry --block-size 128")
        .exits(0)
        .stdout_has("168  __launch_bounds__(128, 3)");
}
