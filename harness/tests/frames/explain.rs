//! `callcheck explain`.

use crate::common::Folder;

fn word(arguments: &[&str]) -> String {
    let run = Folder::new().callcheck(&[&["explain", "--json"], arguments].concat());
    run.expect_status(0).json()["call_info"].as_str().unwrap().to_owned()
}

#[test]
fn a_type_is_drawn_in_the_interpreters_order() {
    let run = Folder::new().callcheck(&["explain", "(# Int#, Double#, (# Word8# | Float# #) #)"]);
    let rows = run.stdout.lines().filter(|line| line.contains(": ") && line.contains("  Sp["));
    let rows = Vec::from_iter(rows.map(|row| Vec::from_iter(row.split_whitespace()).join(" ")));
    let expected = [
        "Sp[3] 1: Int# R1 (rbx)",
        "Sp[4] 3: tag of a sum R2 (r14)",
        "Sp[5] 4: word slot of a sum R3 (rsi)",
        "Sp[6] 2: Double# D1 (xmm1)",
        "Sp[7] 5: float slot of a sum F2 (xmm2)",
    ];
    assert_eq!(rows, expected);
}

#[test]
fn a_word_reads_the_same_however_it_is_typed() {
    for text in ["0x0200003f", " 0X0200_003F\r\n", "33554495", "\u{feff}0x200003f"] {
        assert_eq!(word(&[text]), "0x0200003f");
    }
}

#[test]
fn the_target_and_the_transfer_change_the_word() {
    let pair = "(# Float#, Double# #)";
    assert_eq!(word(&[pair]), "0x000000c0");
    assert_eq!(word(&[pair, "--target", "AArch64"]), "0x00000440");
    assert_eq!(word(&[pair, "--target", "i386"]), "0x03000000");
    assert_eq!(word(&[pair, "--target", "i386", "--primcall"]), "0x00000000");
    assert_eq!(word(&["0x100000000", "--ghc10"]), "0x100000000");
}

#[test]
fn an_error_names_the_cause_and_the_place() {
    for (text, message) in [
        ("0x1000", "bit 12 names no register"),
        ("0x100000000", "not legal before GHC 10"),
        ("(# Int#, Dubble# #)", "  (# Int#, Dubble# #)\n           ^"),
    ] {
        let run = Folder::new().callcheck(&["explain", text]).expect_status(2);
        assert!(run.stderr.contains(message), "{}", run.stderr);
    }
}
