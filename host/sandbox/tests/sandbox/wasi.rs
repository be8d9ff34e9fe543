//! WASI is there, and leads nowhere.

use std::sync::mpsc;
use std::time::Duration;

use cloudplug_model::FailureKind::Transient;
use cloudplug_model::Limits;
use serde_json::json;

use crate::harness::{TestProvider, assert_fails, assert_says};
use crate::tiny::Tiny;

const CLOCKS: Tiny = Tiny {
    items: r#"
        (import "wasi:io/poll@0.2.0" (instance $io
          (export "pollable" (type $p (sub resource)))
          (export "[method]pollable.block" (func (param "self" (borrow $p))))))
        (alias export $io "pollable" (type $pollable))
        (import "wasi:clocks/monotonic-clock@0.2.0" (instance $clock
          (export "pollable" (type $p (eq $pollable)))
          (export "subscribe-duration" (func (param "when" u64) (result (own $p))))))
        (core func $block (canon lower (func $io "[method]pollable.block")))
        (core func $timer (canon lower (func $clock "subscribe-duration")))"#,
    lowered: r#"(export "block" (func $block)) (export "timer" (func $timer))"#,
    imports: r#"(import "host" "block" (func $block (param i32)))
        (import "host" "timer" (func $timer (param i64) (result i32)))"#,
    ..Tiny::PLAIN
};

pub const STREAMS: Tiny = Tiny {
    items: r#"
        (import "wasi:io/error@0.2.0" (instance $errors (export "error" (type (sub resource)))))
        (alias export $errors "error" (type $error))
        (import "wasi:io/streams@0.2.0" (instance $streams
          (export "error" (type $e (eq $error)))
          (type $variant (variant (case "last-operation-failed" (own $e)) (case "closed")))
          (export "stream-error" (type $failed (eq $variant)))
          (export "output-stream" (type $out (sub resource)))
          (export "[method]output-stream.write"
            (func (param "self" (borrow $out)) (param "contents" (list u8)) (result (result (error $failed)))))))
        (alias export $streams "output-stream" (type $stream))
        (import "wasi:cli/stdout@0.2.0" (instance $stdout
          (export "output-stream" (type $out (eq $stream)))
          (export "get-stdout" (func (result (own $out))))))
        (import "wasi:cli/stderr@0.2.0" (instance $stderr
          (export "output-stream" (type $out (eq $stream)))
          (export "get-stderr" (func (result (own $out))))))
        (core func $stdout (canon lower (func $stdout "get-stdout")))
        (core func $stderr (canon lower (func $stderr "get-stderr")))
        (core func $write (canon lower (func $streams "[method]output-stream.write") (memory $memory)))"#,
    lowered: r#"(export "stdout" (func $stdout)) (export "stderr" (func $stderr)) (export "write" (func $write))"#,
    imports: r#"(import "host" "stdout" (func $stdout (result i32)))
        (import "host" "stderr" (func $stderr (result i32)))
        (import "host" "write" (func $write (param i32 i32 i32 i32)))
        (data (i32.const 600) "KeyError:\n\1b[2J'pools'\n")"#,
    ..Tiny::PLAIN
};

#[tokio::test(start_paused = true)]
async fn a_plugin_may_sleep_but_not_past_its_time() {
    let sleep = |seconds| {
        format!("(call $block (call $timer (i64.const {})))", Duration::from_secs(seconds).as_nanos())
    };
    Tiny { probe: &sleep(59), ..CLOCKS }.probe(Limits::default()).await.unwrap();
    let overslept = Tiny { probe: &sleep(3600), ..CLOCKS }.probe(Limits::default()).await;
    assert_fails(overslept, Transient, "CallTimeout", "60s");
}

#[tokio::test(start_paused = true)]
async fn a_sleep_is_observed_and_an_unused_timer_is_not() {
    let probe =
        "(drop (call $timer (i64.const 9000000000))) (call $block (call $timer (i64.const 2000000000)))";
    let (observed, sleeps) = mpsc::channel();
    let plugin = Tiny { probe, ..CLOCKS }.link().await.unwrap();
    let plugin = plugin.with_sleep_observer(move |function, time| observed.send((function, time)).unwrap());
    TestProvider::new(&plugin, json!({}), Limits::default()).cloud.probe().await.unwrap();
    assert_eq!(Vec::from_iter(sleeps.try_iter()), [("probe", Duration::from_secs(2))]);
}

#[tokio::test(start_paused = true)]
async fn the_clock_runs_while_an_instance_starts() {
    let start = "(func $start (call $block (call $timer (i64.const -1)))) (start $start)";
    let error = Tiny { imports: &[CLOCKS.imports, start].concat(), ..CLOCKS }.link().await.unwrap_err();
    assert_eq!(error.reason(), "DescribeFailed");
    assert_says(error, "did not finish within 60s");
}

#[tokio::test]
async fn open_handles_are_limited() {
    let open = |count| {
        format!(
            "(loop $more (drop (call $timer (i64.const 1)))
               (br_if $more (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const {count}))))"
        )
    };
    Tiny { probe: &open(500), ..CLOCKS }.probe(Limits::default()).await.unwrap();
    let hoarded = Tiny { probe: &open(1025), ..CLOCKS }.probe(Limits::default()).await;
    assert_fails(hoarded, Transient, "PluginTrapped", "resource table");
}

#[tokio::test]
async fn a_trap_reports_the_end_of_stderr_and_nothing_of_stdout() {
    let probe = "(call $write (call $stderr) (i32.const 8192) (i32.const 4096) (i32.const 1024))
        (call $write (call $stderr) (i32.const 8192) (i32.const 4096) (i32.const 1024))
        (call $write (call $stderr) (i32.const 600) (i32.const 22) (i32.const 1024))
        (call $write (call $stdout) (i32.const 512) (i32.const 4) (i32.const 1024))
        unreachable";
    let outcome = Tiny { probe, ..STREAMS }.probe(Limits::default()).await;
    let failure = assert_fails(outcome, Transient, "PluginTrapped", "unreachable");
    assert!(failure.message.ends_with(r"KeyError:\n\u{1b}[2J'pools'"), "{failure}");
}

#[tokio::test]
async fn one_write_to_a_stream_is_limited() {
    for stream in ["$stdout", "$stderr"] {
        let write = async |bytes: usize| {
            let probe =
                &format!("(call $write (call {stream}) (i32.const 0) (i32.const {bytes}) (i32.const 1024))");
            Tiny { probe, ..STREAMS }.probe(Limits::default()).await
        };
        write(65_536).await.unwrap();
        assert_fails(write(65_537).await, Transient, "PluginTrapped", "more than check-write allows");
    }
}

/// Each answer is written over ones, and the plugin traps unless it is empty.
#[tokio::test]
async fn there_are_no_folders_or_variables() {
    let tiny = Tiny {
        items: r#"
            (import "wasi:cli/environment@0.2.0" (instance $cli
              (export "get-environment" (func (result (list (tuple string string)))))))
            (import "wasi:filesystem/types@0.2.0" (instance $files (export "descriptor" (type (sub resource)))))
            (alias export $files "descriptor" (type $descriptor))
            (import "wasi:filesystem/preopens@0.2.0" (instance $preopens
              (export "descriptor" (type $d (eq $descriptor)))
              (export "get-directories" (func (result (list (tuple (own $d) string)))))))
            (core func $variables (canon lower (func $cli "get-environment") (memory $memory) (realloc $realloc)))
            (core func $folders (canon lower (func $preopens "get-directories") (memory $memory) (realloc $realloc)))"#,
        lowered: r#"(export "variables" (func $variables)) (export "folders" (func $folders))"#,
        imports: r#"(import "host" "variables" (func $variables (param i32)))
            (import "host" "folders" (func $folders (param i32)))"#,
        probe: "(memory.fill (i32.const 1024) (i32.const 255) (i32.const 16))
            (call $variables (i32.const 1024))
            (if (i32.load (i32.const 1028)) (then unreachable))
            (call $folders (i32.const 1032))
            (if (i32.load (i32.const 1036)) (then unreachable))",
        ..Tiny::PLAIN
    };
    tiny.probe(Limits::default()).await.unwrap();
}

const SOCKET_ERRORS: &str = r#"
    (type $codes (enum "unknown" "access-denied" "not-supported" "invalid-argument" "out-of-memory"
      "timeout" "concurrency-conflict" "not-in-progress" "would-block" "invalid-state"
      "new-socket-limit" "address-not-bindable" "address-in-use" "remote-unreachable"
      "connection-refused" "connection-reset" "connection-aborted" "datagram-too-large"
      "name-unresolvable" "temporary-resolver-failure" "permanent-resolver-failure"))
    (export "error-code" (type $code (eq $codes)))"#;

/// Traps unless the result at 1024 is an error.
const EXPECT_REFUSAL: &str = "(if (i32.eqz (i32.load8_u (i32.const 1024))) (then unreachable))";

#[tokio::test]
async fn no_socket_can_be_made() {
    for protocol in ["tcp", "udp"] {
        let tiny = Tiny {
            items: &format!(
                r#"(import "wasi:sockets/{protocol}@0.2.0" (instance $types
                     (export "{protocol}-socket" (type (sub resource)))))
                   (alias export $types "{protocol}-socket" (type $socket))
                   (import "wasi:sockets/{protocol}-create-socket@0.2.0" (instance $sockets {SOCKET_ERRORS}
                     (export "{protocol}-socket" (type $s (eq $socket)))
                     (type $families (enum "ipv4" "ipv6"))
                     (export "ip-address-family" (type $family (eq $families)))
                     (export "create-{protocol}-socket"
                       (func (param "address-family" $family) (result (result (own $s) (error $code)))))))
                   (core func $create (canon lower (func $sockets "create-{protocol}-socket") (memory $memory)))"#
            ),
            lowered: r#"(export "create" (func $create))"#,
            imports: r#"(import "host" "create" (func $create (param i32 i32)))"#,
            probe: &format!("(call $create (i32.const 0) (i32.const 1024)) {EXPECT_REFUSAL}"),
            ..Tiny::PLAIN
        };
        tiny.probe(Limits::default()).await.unwrap();
    }
}

/// The name is an address, which would resolve without asking any server.
#[tokio::test]
async fn no_name_can_be_looked_up() {
    let tiny = Tiny {
        items: &format!(
            r#"(import "wasi:sockets/network@0.2.0" (instance $types (export "network" (type (sub resource)))))
               (alias export $types "network" (type $network))
               (import "wasi:sockets/instance-network@0.2.0" (instance $networks
                 (export "network" (type $n (eq $network)))
                 (export "instance-network" (func (result (own $n))))))
               (import "wasi:sockets/ip-name-lookup@0.2.0" (instance $names {SOCKET_ERRORS}
                 (export "network" (type $n (eq $network)))
                 (export "resolve-address-stream" (type $stream (sub resource)))
                 (export "resolve-addresses" (func (param "network" (borrow $n)) (param "name" string)
                   (result (result (own $stream) (error $code)))))))
               (core func $network (canon lower (func $networks "instance-network")))
               (core func $resolve (canon lower (func $names "resolve-addresses") (memory $memory)))"#
        ),
        lowered: r#"(export "network" (func $network)) (export "resolve" (func $resolve))"#,
        imports: r#"(import "host" "network" (func $network (result i32)))
            (import "host" "resolve" (func $resolve (param i32 i32 i32 i32)))
            (data (i32.const 600) "127.0.0.1")"#,
        probe: &format!(
            "(call $resolve (call $network) (i32.const 600) (i32.const 9) (i32.const 1024)) {EXPECT_REFUSAL}"
        ),
        ..Tiny::PLAIN
    };
    tiny.probe(Limits::default()).await.unwrap();
}

/// A `wasm32-wasip2` build imports most of `wasi:cli/imports`, used or not. Its C library and Rust's
/// standard library each name their own patch of 0.2, which may be later than the host's.
#[tokio::test]
async fn a_plugin_may_import_wasi_as_a_wasip2_build_does() {
    let unused = "cli/environment cli/stdin cli/terminal-input cli/terminal-output cli/terminal-stdin \
        cli/terminal-stdout cli/terminal-stderr clocks/monotonic-clock filesystem/types filesystem/preopens \
        io/poll random/random random/insecure sockets/network sockets/instance-network sockets/ip-name-lookup \
        sockets/tcp sockets/tcp-create-socket sockets/udp sockets/udp-create-socket";
    let unused: String =
        unused.split(' ').map(|name| format!(r#"(import "wasi:{name}@0.2.6" (instance))"#)).collect();
    let used = r#"
        (import "wasi:random/insecure-seed@0.2.4" (instance $random
          (export "insecure-seed" (func (result (tuple u64 u64))))))
        (import "wasi:clocks/wall-clock@0.2.99" (instance $clock
          (type $record (record (field "seconds" u64) (field "nanoseconds" u32)))
          (export "datetime" (type $time (eq $record)))
          (export "now" (func (result $time)))))
        (import "wasi:cli/exit@0.2.6" (instance $exit (export "exit" (func (param "status" (result))))))
        (core func $seed (canon lower (func $random "insecure-seed") (memory $memory)))
        (core func $now (canon lower (func $clock "now") (memory $memory)))
        (core func $exit (canon lower (func $exit "exit")))"#;
    let streams = STREAMS.items.replace("output-stream.write", "output-stream.blocking-write-and-flush");
    let tiny = Tiny {
        items: &[&streams, &unused, used].concat(),
        lowered: &format!(
            r#"{} (export "seed" (func $seed)) (export "now" (func $now)) (export "exit" (func $exit))"#,
            STREAMS.lowered
        ),
        imports: &format!(
            r#"(import "host" "seed" (func $seed (param i32))) (import "host" "now" (func $now (param i32)))
               (import "host" "exit" (func $exit (param i32))) {}"#,
            STREAMS.imports
        ),
        // As `HashMap::new` and `SystemTime::now` do.
        describe:
            "(call $seed (i32.const 1024)) (if (i64.eqz (i64.load (i32.const 1024))) (then unreachable))
            (call $now (i32.const 1040)) (if (i64.eqz (i64.load (i32.const 1040))) (then unreachable))",
        // As `eprintln!` and `process::exit` do.
        probe: "(call $write (call $stderr) (i32.const 600) (i32.const 9) (i32.const 1024))
            (call $exit (i32.const 1))",
        ..Tiny::PLAIN
    };
    assert_eq!(tiny.link().await.unwrap().info().name, "tiny");
    let failure =
        assert_fails(tiny.probe(Limits::default()).await, Transient, "PluginTrapped", "exit status 1");
    assert_says(failure, "KeyError:");
}

#[tokio::test]
async fn a_long_crash_report_keeps_both_its_ends_and_drops_what_came_before() {
    let report = format!("chatter\npanic: first words\n{}last words\n", "a frame\n".repeat(400));
    let tiny = Tiny {
        imports: &format!("{} (data (i32.const 8192) {report:?})", STREAMS.imports),
        probe: &format!(
            "(call $write (call $stderr) (i32.const 8192) (i32.const {}) (i32.const 1024)) unreachable",
            report.len()
        ),
        ..STREAMS
    };
    let outcome = tiny.probe(Limits::default()).await;
    let failure =
        assert_fails(outcome, Transient, "PluginTrapped", r"it reported: panic: first words\na frame");
    assert!(
        failure.message.ends_with(r"a frame\nlast words") && !failure.message.contains("chatter"),
        "{failure}"
    );
}
