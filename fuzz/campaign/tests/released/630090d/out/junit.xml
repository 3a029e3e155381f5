<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="layerfuzz" tests="38" failures="5" errors="0">
    <testsuite name="openmpi-4.1.4" tests="3" disabled="0" errors="0" failures="2">
        <testcase name="runs cases" classname="mpi.openmpi-4.1.4" time="1.005">
            <system-out>9 cases</system-out>
        </testcase>
        <testcase name="2b41e2a2: MPI_MAX or MPI_MIN on MPI_OFFSET or MPI_UNSIGNED_LONG gives wrong data" classname="mpi.openmpi-4.1.4">
            <failure message="At step 1 (`reduce_local op=max type=offset seed=2`), rank 0 received wrong data." type="wrong-result">MPI_MAX or MPI_MIN on MPI_OFFSET or MPI_UNSIGNED_LONG gives wrong data. Layer: reduction-op (confirmed). Fails on openmpi-4.1.4.

layerfuzz plan 1
ranks 1
reduce_local op=max type=offset seed=2
</failure>
        </testcase>
        <testcase name="18e4c211: MPI_Alltoall with gaps in the datatype and different datatypes gives wrong data (alltoall algorithm modified_bruck)" classname="mpi.openmpi-4.1.4">
            <failure message="At step 1 (`alltoall send=resized(0,8,int)`), rank 0 received wrong data (likewise: 1)." type="wrong-result">MPI_Alltoall with gaps in the datatype and different datatypes gives wrong data (alltoall algorithm modified_bruck). Layer: collective (confirmed). Fails on openmpi-4.1.4.

layerfuzz plan 1
ranks 2
set coll_tuned_alltoall_algorithm=modified_bruck
alltoall send=resized(0,8,int)
</failure>
        </testcase>
    </testsuite>
    <testsuite name="mpich-4.0.2" tests="2" disabled="0" errors="0" failures="1">
        <testcase name="runs cases" classname="mpi.mpich-4.0.2" time="0.421">
            <system-out>9 cases</system-out>
        </testcase>
        <testcase name="46691976: MPI_Reduce in place to a non-zero root crashes from 2052 bytes" classname="mpi.mpich-4.0.2">
            <failure message="At step 1 (`reduce root=1 count=513 period=3 in-place`), rank 1 was killed by SIGSEGV in MPI_Reduce." type="crash">MPI_Reduce in place to a non-zero root crashes from 2052 bytes. Layer: collective (confirmed). Fails on mpich-4.0.2.

layerfuzz plan 1
ranks 2
reduce root=1 count=513 period=3 in-place
</failure>
        </testcase>
    </testsuite>
    <testsuite name="layerfuzz-0.1.0 interpreter" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.layerfuzz-0.1.0 interpreter" time="0.002">
            <system-out>14 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="wasmtime-48.0.11 cranelift boxed" tests="2" disabled="0" errors="0" failures="1">
        <testcase name="runs cases" classname="float.wasmtime-48.0.11 cranelift boxed" time="0.054">
            <system-out>6 cases</system-out>
        </testcase>
        <testcase name="24c6681c: For `fun v2(v1: f64) = 1.0`, the module is invalid: type mismatch: expected i32, found f64 (at offset 0x88)" classname="float.wasmtime-48.0.11 cranelift boxed">
            <failure message="the module is invalid: type mismatch: expected i32, found f64 (at offset 0x88)" type="invalid-output">For `fun v2(v1: f64) = 1.0`, the module is invalid: type mismatch: expected i32, found f64 (at offset 0x88). Layer: wasm-backend (confirmed). Fails on wasmtime-48.0.11 cranelift boxed (+7 configurations); wasmi-1.1.0 interpreter boxed, wasmi-1.1.0 interpreter boxed after wasm-opt-108; v8-11.3.244.8 turbofan boxed (+3 configurations).

layerfuzz program 1
fun v2(v1: f64) = 1.0
</failure>
        </testcase>
    </testsuite>
    <testsuite name="wasmtime-48.0.11 cranelift-unoptimized boxed" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.wasmtime-48.0.11 cranelift-unoptimized boxed" time="0.035">
            <system-out>6 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="wasmtime-48.0.11 winch boxed" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.wasmtime-48.0.11 winch boxed" time="0.008">
            <system-out>6 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="wasmtime-48.0.11 pulley boxed" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.wasmtime-48.0.11 pulley boxed" time="0.051">
            <system-out>6 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="wasmi-1.1.0 interpreter boxed" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.wasmi-1.1.0 interpreter boxed" time="0.037">
            <system-out>14 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="wasmtime-48.0.11 cranelift unboxed" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.wasmtime-48.0.11 cranelift unboxed" time="0.031">
            <system-out>6 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="wasmtime-48.0.11 cranelift-unoptimized unboxed" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.wasmtime-48.0.11 cranelift-unoptimized unboxed" time="0.028">
            <system-out>6 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="wasmtime-48.0.11 winch unboxed" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.wasmtime-48.0.11 winch unboxed" time="0.022">
            <system-out>6 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="wasmtime-48.0.11 pulley unboxed" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.wasmtime-48.0.11 pulley unboxed" time="0.032">
            <system-out>6 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="wasmi-1.1.0 interpreter unboxed" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.wasmi-1.1.0 interpreter unboxed" time="0.009">
            <system-out>6 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="v8-11.3.244.8 turbofan boxed" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.v8-11.3.244.8 turbofan boxed" time="0.107">
            <system-out>2 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="v8-11.3.244.8 liftoff boxed" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.v8-11.3.244.8 liftoff boxed" time="0.083">
            <system-out>2 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="v8-11.3.244.8 turbofan unboxed" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.v8-11.3.244.8 turbofan unboxed" time="0.210">
            <system-out>2 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="v8-11.3.244.8 liftoff unboxed" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.v8-11.3.244.8 liftoff unboxed" time="0.264">
            <system-out>2 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="wasmtime-48.0.11 cranelift boxed after wasm-opt-108" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.wasmtime-48.0.11 cranelift boxed after wasm-opt-108" time="0.015">
            <system-out>2 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="wasmtime-48.0.11 cranelift-unoptimized boxed after wasm-opt-108" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.wasmtime-48.0.11 cranelift-unoptimized boxed after wasm-opt-108" time="0.014">
            <system-out>2 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="wasmtime-48.0.11 winch boxed after wasm-opt-108" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.wasmtime-48.0.11 winch boxed after wasm-opt-108" time="0.014">
            <system-out>2 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="wasmtime-48.0.11 pulley boxed after wasm-opt-108" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.wasmtime-48.0.11 pulley boxed after wasm-opt-108" time="0.015">
            <system-out>2 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="wasmi-1.1.0 interpreter boxed after wasm-opt-108" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.wasmi-1.1.0 interpreter boxed after wasm-opt-108" time="0.017">
            <system-out>2 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="v8-11.3.244.8 turbofan boxed after wasm-opt-108" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.v8-11.3.244.8 turbofan boxed after wasm-opt-108" time="0.180">
            <system-out>2 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="v8-11.3.244.8 liftoff boxed after wasm-opt-108" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.v8-11.3.244.8 liftoff boxed after wasm-opt-108" time="0.130">
            <system-out>2 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="wasmtime-48.0.11 cranelift unboxed after wasm-opt-108" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.wasmtime-48.0.11 cranelift unboxed after wasm-opt-108" time="0.046">
            <system-out>2 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="wasmtime-48.0.11 cranelift-unoptimized unboxed after wasm-opt-108" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.wasmtime-48.0.11 cranelift-unoptimized unboxed after wasm-opt-108" time="0.043">
            <system-out>2 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="wasmtime-48.0.11 winch unboxed after wasm-opt-108" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.wasmtime-48.0.11 winch unboxed after wasm-opt-108" time="0.034">
            <system-out>2 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="wasmtime-48.0.11 pulley unboxed after wasm-opt-108" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.wasmtime-48.0.11 pulley unboxed after wasm-opt-108" time="0.034">
            <system-out>2 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="wasmi-1.1.0 interpreter unboxed after wasm-opt-108" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.wasmi-1.1.0 interpreter unboxed after wasm-opt-108" time="0.032">
            <system-out>2 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="v8-11.3.244.8 turbofan unboxed after wasm-opt-108" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.v8-11.3.244.8 turbofan unboxed after wasm-opt-108" time="0.251">
            <system-out>2 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="v8-11.3.244.8 liftoff unboxed after wasm-opt-108" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.v8-11.3.244.8 liftoff unboxed after wasm-opt-108" time="0.246">
            <system-out>2 cases</system-out>
        </testcase>
    </testsuite>
    <testsuite name="gcc-12.2.0 (gcc -O1)" tests="2" disabled="0" errors="0" failures="1">
        <testcase name="runs cases" classname="float.gcc-12.2.0 (gcc -O1)" time="0.189">
            <system-out>2 cases</system-out>
        </testcase>
        <testcase name="057560e7: `0.0 - @to_f64(@input(0))` gives -0.0, not 0.0" classname="float.gcc-12.2.0 (gcc -O1)">
            <failure message="prints -0.0, not 0.0" type="wrong-result">`0.0 - @to_f64(@input(0))` gives -0.0, not 0.0. Layer: c-compiler (confirmed). Fails on gcc-12.2.0 (gcc -O1), gcc-12.2.0 (gcc -O1) -mavx512vl -mavx512dq -mfma.

layerfuzz program 1
print(0.0 - @to_f64(@input(0)))
</failure>
        </testcase>
    </testsuite>
    <testsuite name="gcc-12.2.0 (gcc -O1) -mavx512vl -mavx512dq -mfma" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="runs cases" classname="float.gcc-12.2.0 (gcc -O1) -mavx512vl -mavx512dq -mfma" time="0.164">
            <system-out>2 cases</system-out>
        </testcase>
    </testsuite>
</testsuites>
