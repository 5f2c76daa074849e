"""The objects of the JSON, for type checkers. `tools/python_records.py` writes them."""

from __future__ import annotations


class Access:
    offset: int
    space: str
    store: bool
    bytes: int
    transactions: float | None
    ideal: float | None
    unknown: str | None
    nominal: AccessCost | None
    wasteful: bool | None
    ways: int | None
    stride_bytes: int | None
    padding: Padding | None
    loop_depth: int
    location: CodeLocation | None


class AccessCost:
    transactions: float
    ideal: float


class AccessSummary:
    block: list[int] | None
    has_rows: bool
    judged: int
    unjudged: list[Unjudged]
    wasteful: list[Waste]


class ArchSummary:
    arch: str | None
    kernels: int
    spilling_kernels: int
    unknown_spill_kernels: int
    spill_bytes: int | None
    unknown_loop_spill_kernels: int
    loop_spill_bytes: int | None
    unknown_dynamic_shared_kernels: int
    min_occupancy: float | None
    mean_occupancy: float | None
    code_bytes: int | None
    max_registers: int | None
    max_shared_bytes: int | None
    max_stack_bytes: int | None


class Atomics:
    shared: float
    global_: float
    contended: float


class Cause2:
    kind: str
    subject: str
    message: str
    kernels: int
    architectures: list[str | None]
    artifacts: list[str]


class Change:
    status: str
    name: str | None
    display_name: str
    id: str
    family: str
    variant: str | None
    upper_bound: bool
    arch: str | None
    artifact: str
    basis: str
    old_name: str | None
    old_artifact: str | None
    reasons: list[str]
    cause: int | None
    trade_off: bool
    worse_at_block_sizes: list[int]
    code_changed: bool
    code_change: str | None
    opcode_changes: list[OpcodeChanges]
    work_ratio: float | None
    code_bytes_change: int | None
    old: Metrics | None
    new: Metrics | None


class CodeLocation:
    file: str
    line: int
    inlined_from: list[Location]


class CodeSpill:
    offset: int
    loop_depth: int
    store_bytes: int
    load_bytes: int
    register_cap: int | None
    location: CodeLocation | None


class Comparison:
    summary: Totals
    files: FileChanges
    causes: list[Cause2]
    changes: list[Change]
    third_party: list[FamilyTotals]
    timing: Timing | None


class Cost:
    kind: str
    offset: int
    count: int
    loop_depth: int
    slow_path: bool
    detail: str | None
    location: CodeLocation | None


class CostCount:
    kind: str
    count: int
    in_loops: int
    in_slow_paths: int
    worst: Cost


class CostWork:
    kind: str
    offset: int
    share: float


class Diagnostic:
    kind: str
    is_error: bool
    text: str
    function: str | None
    callee: str | None
    arch: str | None
    value: int | None
    limit: int | None
    location: Location | None


class EarlyLoad:
    offset: int
    location: Location | None


class FamilyMetrics:
    kernels: int
    max_spill_bytes: int | None
    min_occupancy: float | None
    code_bytes: int | None


class FamilyTotals:
    family: str
    old: FamilyMetrics | None
    new: FamilyMetrics


class FileChanges:
    added: list[str]
    removed: list[str]


class Filtered:
    of_kernels: int
    by: list[str] | None


class Finding:
    rule: str
    severity: str
    message: str
    help: str
    kernel: str | None
    variant: str | None
    arch: str | None
    artifact: str
    module: int
    location: Location | None
    target: str | None
    aspect: str | None
    value: int | None
    launched: bool | None
    time_share: float | None


class FrameworkLaunch:
    block: list[int] | None
    dynamic_shared_bytes: int | None


class Function:
    name: str
    registers: int | None
    frame_bytes: int | None
    spill_store_bytes: int | None
    spill_load_bytes: int | None
    instructions: int | None
    code_bytes: int | None


class Improvement:
    kernel: str | None
    arch: str | None
    message: str


class Kernel:
    name: str | None
    display_name: str
    id: str
    family: str
    arch: str | None
    kind: str
    artifact: str
    module: int
    registers: int | None
    shared_bytes: int | None
    uses_dynamic_shared: bool | None
    constant_bytes: dict[str, int] | None
    stack_bytes: int | None
    stack_unbounded: bool
    stack_understated: bool
    local_bytes: int | None
    spill_store_bytes: int | None
    spill_load_bytes: int | None
    callee_spill_store_bytes: int | None
    callee_spill_load_bytes: int | None
    barriers: int | None
    virtual_resources: int | None
    param_bytes: int | None
    instructions: int | None
    code_bytes: int | None
    max_threads: int | None
    required_block: list[int] | None
    min_blocks: int | None
    register_cap: int | None
    cluster_size: list[int] | None
    max_cluster_blocks: int | None
    grid_counts_clusters: bool | None
    tile_kernel: bool
    linked: bool | None
    specialization: Specialization | None
    reported_by: str | None
    registers_set_by: str | None
    stack_set_by: str | None
    instruction_mix: dict[str, int] | None
    empty: bool | None
    only_prints: bool
    debug: bool | None
    waits_for_grid: bool | None
    serialized_wgmma: bool | None
    wgmma_serialization: WgmmaSerialization | None
    code_hash: str | None
    code_digest: str | None
    location: Location | None
    spill_sites: list[SpillSite]
    launch: RecordedLaunch | None
    framework_launch: FrameworkLaunch | None
    loop_spill_bytes: int | None
    worst_spill: CodeSpill | None
    register_caps: list[RegisterCap] | None
    own_fp64_instructions: int | None
    peak_live_registers: int | None
    loop_count: int | None
    cost_counts: list[CostCount] | None
    early_loads: list[EarlyLoad] | None
    opcode_summary: OpcodeSummary | None
    access_summary: AccessSummary | None
    normalized_digest: str | None
    work: Work | None
    work_unknown: str | None
    problem_size: ProblemSize | None
    code_unknown: str | None
    max_block_size: int | None
    occupancy: Occupancy | None
    launches: list[ProfiledLaunch] | None


class KernelLaunches:
    launches: int
    duration_ns: int | None
    grid: list[int] | None
    block: list[int] | None
    waves: float | None
    arch: str | None


class KernelTiming:
    name: str | None
    display_name: str
    old: KernelLaunches | None
    new: KernelLaunches | None


class Location:
    file: str
    line: int


class LoopWork:
    header: int
    trip_count: float
    share: float


class Metrics:
    registers: int | None
    shared_bytes: int | None
    stack_bytes: int | None
    spill_bytes: int | None
    instructions: int | None
    code_bytes: int | None
    blocks_per_sm: int | None
    occupancy: float | None


class Module:
    id: int
    kind: str
    arch: str | None
    artifact: str
    host: str | None
    section: str | None
    offset: int | None
    fatbin: int | None
    fatbin_offset: int | None
    source: str | None
    compression: str | None
    stored_bytes: int | None
    download_bytes: int | None
    decoded_bytes: int | None
    debug_bytes: int | None
    toolkit: str | None
    flags: str | None
    ptx_version: str | None
    address_bits: int | None
    unsupported_instruction: UnsupportedInstruction | None
    constant_bytes: dict[str, int] | None
    global_bytes: int | None
    variables: list[Variable]
    linked: bool | None
    entries: list[str] | None
    filtered: Filtered | None
    functions: list[Function]
    diagnostics: list[Diagnostic]
    kernels_left_out: bool | None
    members: list[str] | None


class Occupancy:
    block_size: int
    block_size_source: str
    dynamic_shared_bytes: int | None
    upper_bound: bool
    blocks_per_sm: int
    warps_per_sm: int
    fraction: float
    limited_by: list[str]
    arch: str


class OpcodeChange:
    opcode: str
    old: int
    new: int
    location: Location | None


class OpcodeChanges:
    loop_header: int | None
    location: Location | None
    opcodes: list[OpcodeChange]


class OpcodeSummary:
    opcodes: dict[str, int]
    locations: dict[str, Location]
    calls: int
    cas_loops: int
    has_cas_in_callee: bool
    has_unread_callee: bool


class OpcodeWork:
    opcode: str
    count: float
    cycles: float
    offset: int
    location: CodeLocation | None


class Padding:
    row_bytes: int
    bytes: int
    ways: int | None


class ProblemSize:
    grid: list[int] | None
    arguments: dict[str, int]


class Profile:
    artifact: str
    profiler: str
    runs: list[Run]
    loss: str | None


class ProfileRecord:
    launches: int
    duration_ns: int | None
    unmatched: list[Unmatched]
    recordings: list[Profile]


class ProfiledLaunch:
    grid: list[int] | None
    block: list[int] | None
    dynamic_shared_bytes: int | None
    shared_bytes: int | None
    shared_rounding_bytes: int
    count: int
    duration_ns: int | None
    time_share: float | None
    blocks_per_sm: int | None
    waves: float | None
    arch: str | None
    sm_count: int | None


class RecordedGpu:
    name: str | None
    arch: str | None
    sm_count: int | None


class RecordedLaunch:
    block_size: int
    dynamic_shared_bytes: int
    tensor_memory_columns: int | None
    num_stages: int | None
    maxnreg: int | None
    lacks_maxnreg: bool


class RegisterCap:
    offset: int
    registers: int
    increases: bool
    warpgroups: list[int]
    spill_store_bytes: int | None
    spill_load_bytes: int | None
    location: CodeLocation | None


class Report:
    schema_version: int
    complete: bool
    labels: dict[str, str]
    summary: Summary
    excluded: list[str]
    modules: list[Module]
    kernels: list[Kernel]
    profile: ProfileRecord | None
    findings: list[Finding]
    newly_accepted: list[Finding]
    improvements: list[Improvement]
    comparison: Comparison | None
    unreadable: list[Unreadable]
    unanswered: list[Unanswered]
    notes: list[str]


class Rounded:
    bytes: int
    error_bytes: int


class Run:
    name: str
    gpu: RecordedGpu
    shape: Shape
    count: int
    duration_ns: int | None
    left_out: bool


class Shape:
    grid: list[int] | None
    block: list[int] | None
    registers: int | None
    static_shared: Rounded | None
    dynamic_shared: Rounded | None
    total_shared_bytes: int | None


class Specialization:
    label: str | None
    stable_artifact: str | None


class SpillSite:
    location: Location
    store_bytes: int
    load_bytes: int


class Summary:
    files: int
    files_without_device_code: int
    images_filtered: int
    modules: int
    kernels: int
    kernels_also_linked: int
    errors: int
    warnings: int
    accepted: int
    archive_bytes: int | None
    architectures: list[ArchSummary]


class Timing:
    has_only_profiles: bool
    old: Totals2
    new: Totals2
    kernels: list[KernelTiming]


class Totals:
    worse: int
    improved: int
    added: int
    removed: int
    changed: int
    unchanged: int
    old_code_bytes: int | None
    new_code_bytes: int | None
    old_archive_bytes: int | None
    new_archive_bytes: int | None
    code_regression: str | None


class Totals2:
    launches: int
    duration_ns: int | None


class Unanswered:
    rule: str | None
    message: str
    help: str
    kernels: list[str]


class UnitWork:
    unit: str
    cycles: float
    share: float
    opcodes: list[OpcodeWork]


class Unjudged:
    cause: str
    space: str | None
    count: int
    harmless: int


class Unmatched:
    name: str
    count: int
    duration_ns: int | None
    cause: str
    candidates: list[str]


class Unreadable:
    artifact: str
    place: str | None
    message: str


class UnsupportedInstruction:
    opcode: str
    targets: list[str]


class Variable:
    name: str
    bytes: int


class Waste:
    count: int
    excess: float
    worst: Access


class WgmmaSerialization:
    count: int
    cause: str
    callees: list[str]
    location: Location | None


class Work:
    nominal: int
    bottleneck: str
    chip_cycles: float
    latency_cycles: float
    dram_cycles: float
    issue_cycles: float
    loaded_bytes: float
    stored_bytes: float
    operations: float
    waits: float
    prefetched: float
    loop_fences: float
    loop_parameters: int
    printf_stack_bytes: int
    grid: list[int]
    block: list[int]
    instructions: float
    pipes: dict[str, float]
    shared_wavefronts: float
    sectors: float
    atomics: Atomics
    units: list[UnitWork]
    loops: list[LoopWork]
    costs: list[CostWork]
    assumptions: list[dict[str, object]]
