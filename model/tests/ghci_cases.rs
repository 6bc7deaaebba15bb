//! Which machine-level cases are valid, and the names that they and the symbols go by.

use callcheck_model::ghci::*;
use callcheck_model::word::Word;

fn raw(frame: Frame, word: u64) -> Step {
    Step::raw(frame, CallInfo(word))
}

fn typed(frame: Frame, signature: &str) -> Step {
    Step::typed(frame, signature.parse().unwrap())
}

fn with_value(slot: Slot, step: Step) -> Step {
    Step { values: [(slot, Word(0))].into(), ..step }
}

#[test]
fn an_invalid_case_is_refused_with_its_cause() {
    let (pair, word) = (typed(Frame::RetT, "(# Int#, Int# #)"), Frame::Ret(Single::Word));
    let spilling = |words| Step::raw(Frame::RetT, CallInfo::new(0, words));
    for (step, cause) in [
        (Step { call_info: Some(CallInfo(1)), ..raw(word, 0) }, "stg_ret_n takes no call-info"),
        (Step { call_info: None, ..raw(Frame::RetT, 0) }, "stg_ret_t needs a call-info"),
        (
            Step { call_info: Some(CallInfo(1)), ..pair.clone() },
            "the signature's call-info is 0x00000003",
        ),
        (Step { frame: word, call_info: None, ..pair.clone() }, "stg_ret_n does not carry"),
        (typed(Frame::RetT, "(# Int#, DoubleX2# #)"), "a vector in a register"),
        (raw(Frame::RetT, 0x1000), "bit 12"),
        (spilling(70_001), "callcheck runs spills of up to 70000"),
        (spilling(1 << 30), "callcheck runs spills"),
        (with_value(Slot::Register(2), pair.clone()), "there is a value for R3"),
        (with_value(Slot::Spill(2), spilling(2)), "there is a value for spill2"),
    ] {
        let case = Case { steps: vec![pair.clone(), step], ..Case::default() };
        let message = case.validate().unwrap_err().to_string();
        assert!(message.starts_with(&format!("step 2: {cause}")), "{message}");
    }
    for steps in [0, Case::MOST_STEPS + 1] {
        let case = Case { steps: vec![raw(word, 0); steps], ..Case::default() };
        assert_eq!(case.validate(), Err(Invalid::Length));
    }
    let valid = [
        spilling(70_000),
        with_value(Slot::Spill(1), spilling(2)),
        with_value(Slot::Register(1), pair.clone()),
        typed(Frame::Primcall, "Int#"),
        Step { call_info: None, ..pair },
    ];
    assert_eq!(Case { steps: valid.into(), ..Case::default() }.validate(), Ok(()));
}

#[test]
fn the_number_and_kind_of_values_choose_the_frame() {
    for (signature, returning, receiving) in [
        ("(# #)", "stg_ret_v", "stg_ctoi_V"),
        ("[a]", "stg_ret_p", "stg_ctoi_R1p"),
        ("(# State# s, Word8# #)", "stg_ret_n", "stg_ctoi_R1n"),
        ("Float#", "stg_ret_f", "stg_ctoi_F1"),
        ("Double#", "stg_ret_d", "stg_ctoi_D1"),
        ("(# Int# | Int# #)", "stg_ret_t", "stg_ctoi_t"),
    ] {
        for (like, name) in
            [(Frame::RetT, returning), (Frame::CtoiT, receiving), (Frame::Primcall, "stg_primcall")]
        {
            let frame = typed(like, signature).frame;
            assert_eq!((frame.to_string(), name.to_uppercase().parse()), (name.into(), Ok(frame)));
            assert_eq!(Frame::ALL[frame.index()], frame);
        }
    }
}

#[test]
fn a_spill_chooses_the_receiving_routine() {
    let symbol = |frame, spill, version| Routine::of(frame, spill, version).map(Routine::symbol);
    for (frame, spill, ghc9, ghc10) in [
        (Frame::CtoiT, 8, Some("stg_ctoi_t8_info"), "stg_ctoi_t8_info"),
        (Frame::CtoiT, 62, Some("stg_ctoi_t62_info"), "stg_ctoi_t_info"),
        (Frame::CtoiT, 63, None, "stg_ctoi_t_info"),
        (Frame::RetT, 255, Some("stg_ret_t_info"), "stg_ret_t_info"),
        (Frame::RetT, 256, None, "stg_ret_t_info"),
        (Frame::RetT, 257, None, "stg_ret_t_info"),
    ] {
        assert_eq!(symbol(frame, spill, Version::Ghc9).as_deref(), ghc9);
        assert_eq!(symbol(frame, spill, Version::Ghc10).as_deref(), Some(ghc10));
    }
    let counts = [Version::Ghc9, Version::Ghc10].map(|version| Routine::all(version).count());
    assert_eq!((counts, Routine::COUNT), ([12 + 63, 13 + 9], 13 + 63));
}

#[test]
fn ghc_10s_field_fills_the_word() {
    let largest = |target| Version::Ghc10.largest_field(&Target::ALL[target]);
    assert_eq!([largest(0), largest(1)], [(1 << 40) - 1, 255]);
}

#[test]
fn places_go_by_ghcs_names() {
    for (name, slot) in [
        ("R1", Slot::Register(0)),
        ("R6", Slot::Register(5)),
        ("D3", Slot::Register(8)),
        ("spill7", Slot::Spill(7)),
    ] {
        assert_eq!((slot.to_string(), name.parse()), (name.into(), Ok(slot)));
    }
    assert_eq!(" f1".parse(), Ok(Slot::Register(6)));
    assert!("R7".parse::<Slot>().is_err());
    assert_eq!(Role::Register(6).to_string(), "word for D1");
    assert_eq!(Exit::Target.to_string(), "the target");
    assert_eq!((Rule::Sp.kind(), &Rule::Sp.promise()[..7]), ("wrong-sp", "Sp ends"));
}

#[test]
fn a_wide_value_takes_its_own_bank_and_two_words_on_a_32_bit_target() {
    let places = |name| {
        let target = Target::ALL.iter().find(|it| it.name == name).unwrap();
        let layout =
            Layout::of(&"(# Int64#, Int#, Word64#, Double#, Float# #)".parse().unwrap(), target);
        Vec::from_iter(layout.values.iter().map(|it| it.location.to_string())).join(" ")
    };
    assert_eq!(places("x86_64"), "R1 R2 R3 D1 F2");
    assert_eq!(places("aarch64"), "R1 R2 R3 D1 F1");
    assert_eq!(places("wasm32"), "L1 R1 spill0 spill2 spill4");
}
