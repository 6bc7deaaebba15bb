//! The GHCi model against words read from real frames, and against its own laws.

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;

use callcheck_model::choices::Choices;
use callcheck_model::ghci::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const X86_64: &Target = Target::HOST;

/// The tuple with one field for each letter.
fn tuple(letters: &str) -> Type {
    let prim = |letter| match letter {
        'I' => Prim::Int,
        'F' => Prim::Float,
        'D' => Prim::Double,
        'B' => Prim::Word8,
        'S' => Prim::State,
        'L' => Prim::Int64,
        'A' => Prim::Addr,
        _ => Prim::Lifted,
    };
    Type::tuple_of(letters.chars().map(prim).map(Type::Prim).collect())
}

fn reps(text: &str) -> Vec<Rep> {
    text.parse::<Type>().unwrap().flatten()
}

#[test]
fn the_layout_gives_the_words_of_real_frames() {
    for (letters, word) in [
        ("II", 0x3),
        ("FD", 0xc0),
        ("DIF", 0xc1),
        ("SBLA", 0x7),
        ("IIIIII", 0x3f),
        ("IIIIIII", 0x0100_003f),
        ("IIIIIIID", 0x0200_003f),
        ("DIIIIIII", 0x0100_007f),
        ("FFFFFFFI", 0x0200_0fc0),
        ("IIIIIIDDDDDD", 0xfff),
        ("IIIIIIFDFDFDBBF", 0x0300_0fff),
        (&"I".repeat(60), 0x3600_003f),
    ] {
        let layout = Layout::of(&tuple(letters), X86_64);
        assert_eq!(layout.call_info(Transfer::Return), CallInfo(word), "{letters}");
        assert_eq!(layout.call_info(Transfer::Primcall), CallInfo(word & 0xfff), "{letters}");
    }
}

#[test]
fn the_gc_bitmap_is_that_of_a_real_frame() {
    let layout = Layout::of(&tuple("PIDPIIIIP"), X86_64);
    let bits = layout.gc_bitmap(Transfer::Return);
    assert_eq!(
        (bits.len(), bits.iter().rev().fold(0, |high, &bit| 2 * high + u32::from(bit))),
        (10, 501)
    );
    assert_eq!(layout.gc_bitmap(Transfer::Primcall), [&[true], &bits[..]].concat());
}

#[test]
fn sums_share_only_slots_of_one_kind() {
    use Rep::*;
    assert_eq!(reps("(# Word8# | Int# #)"), [Word, Word]);
    assert_eq!(reps("(# Int# | Double# #)"), [Word, Word, Double]);
    assert_eq!(reps("(# Int# | Word64# #)"), [Word, Word64]);
    assert_eq!(reps("(# Double# | Float# | (# #) #)"), [Word, Float, Double]);
    assert_eq!(
        reps("(# (# Double#, [a] #) | (# ByteArray#, Int #) #)"),
        [Word, Lifted, Unlifted, Double]
    );
    assert_eq!(reps("(# (# Int# | Int# #) | Int# #)"), [Word, Word, Word]);
    let alternative = "(# Double#, Word8#, Int# #)".parse().unwrap();
    assert_eq!(
        slots_used(&[Lifted, Word, Word64, Double], &alternative),
        [Some(3), Some(1), Some(2)]
    );
}

#[test]
fn each_limit_starts_where_ghcs_does() {
    let limit = |signature: &Type, transfer, version| {
        Layout::of(signature, X86_64).limit(transfer, version)
    };
    let [fits, too_big] = [68, 69].map(|count| tuple(&"I".repeat(count)));
    assert_eq!(limit(&fits, Transfer::Return, Version::Ghc9), None);
    assert_eq!(
        limit(&too_big, Transfer::Return, Version::Ghc9),
        Some(Limit::Spill { words: 63, largest: 62 })
    );
    assert_eq!(limit(&too_big, Transfer::Return, Version::Ghc10), None);
    assert_eq!(limit(&too_big, Transfer::Primcall, Version::Ghc9), None);
    let vector = |text: &str| limit(&text.parse().unwrap(), Transfer::Return, Version::Ghc9);
    assert_eq!(vector("Double#"), None);
    assert_eq!(vector("DoubleX2#"), Some(Limit::LoneVector));
    assert_eq!(vector("(# Int#, DoubleX2# #)"), Some(Limit::VectorInRegister));
}

#[test]
fn a_word_is_illegal_for_a_named_reason() {
    let check = |word, version| CallInfo(word).check_received(X86_64, version);
    assert_eq!(check(0x3e00_0fff, Version::Ghc9), Ok(()));
    assert!(matches!(check(0x1000, Version::Ghc9), Err(Illegal::NoSuchRegister { bit: 12, .. })));
    assert!(matches!(check(0x3f00_0000, Version::Ghc9), Err(Illegal::NoReceivingFrame { .. })));
    assert!(matches!(check(0xff00_0000, Version::Ghc9), Err(Illegal::NoReceivingFrame { .. })));
    assert!(matches!(check(1 << 32, Version::Ghc9), Err(Illegal::SpillPastField { .. })));
    assert_eq!(check(u64::MAX << 24, Version::Ghc10), Ok(()));
}

#[test]
fn each_target_has_its_documented_cover() {
    let sizes = Target::ALL.iter().map(|target| target.cover().count());
    assert_eq!(Vec::from_iter(sizes), [12, 1, 14, 10, 19, 22, 20, 13, 23, 23, 1]);
}

#[test]
fn each_target_has_one_tuple_for_each_word_that_it_can_emit() {
    for target in Target::ALL {
        let word = |tuple: &Type| Layout::of(tuple, target).call_info(Transfer::Return);
        let words = Vec::from_iter(emittable_tuples(target, 6).map(|tuple| word(&tuple)));
        let distinct = BTreeSet::from_iter(words.iter().copied());
        assert_eq!(distinct.len(), words.len(), "{}", target.name);
        let mut choices = Choices::random(1);
        for _ in 0..500 {
            let prims = [Prim::Int, Prim::Float, Prim::Double, Prim::Int64];
            let fields = (0..choices.usize(2..24)).map(|_| Type::Prim(choices.pick(&prims)));
            let tuple = Type::Tuple(fields.collect());
            assert!(
                word(&tuple).spill() > 6 || distinct.contains(&word(&tuple)),
                "{}: {tuple}",
                target.name
            );
        }
    }
}

#[test]
fn the_sweep_visits_each_word_once_and_as_many_cases_as_it_says() {
    let repertoire = Repertoire::new(Version::Ghc9, |_| true);
    let mut seen = vec![false; 3 << 20];
    for batch in repertoire.batches() {
        let mut count = 0;
        let _ = repertoire.visit(&batch, |case| {
            count += 1;
            if let (BatchKind::Words(_), Some(word)) = (&batch.kind, case.steps[0].call_info) {
                let index = batch.frame.index() << 20
                    | (word.spill() << 12) as usize
                    | word.bitmap() as usize;
                assert!(!std::mem::replace(&mut seen[index], true));
            } else {
                case.validate().unwrap();
            }
            ControlFlow::Continue(())
        });
        assert_eq!(count, repertoire.size(&batch), "{batch:?}");
    }
    assert_eq!(seen.iter().filter(|&&it| it).count(), 4096 * (256 + 63 + 256));
    assert_eq!(repertoire.emittable(Frame::CtoiT).len(), 852);
}

#[test]
fn tags_are_unique_in_each_half_and_never_change() {
    assert_eq!([tag(0), tag(3)], [0x9e37_79b9_7f4a_7c15, 0x78dd_e6e5_fd29_f054]);
    let places = 0..Setup::STACK_WORDS + 100;
    for shift in [0, 32] {
        let halves: HashSet<_> = places.clone().map(|place| (tag(place) >> shift) as u32).collect();
        assert_eq!(halves.len(), places.len());
    }
    assert_eq!(BTreeSet::from(AWKWARD).len(), AWKWARD.len());
}

#[test]
fn types_read_as_haskell_programmers_write_them() {
    for text in [
        "(#Int#,Maybe(a->b)#)",
        "\u{feff} (# GHC.Exts.Int# -- count\r\n , [(Int, a)] #)\r\n",
        "(# State# RealWorld, (Int#), {- boxed -} () #)",
    ] {
        assert_eq!(reps(text), [Rep::Word, Rep::Lifted], "{text}");
    }
    for (text, column) in [("(# Int#, #)", 10), ("(# Int#, Int# | Int# #)", 15), ("Integer#", 1)] {
        assert_eq!(text.parse::<Type>().unwrap_err().column, column, "{text}");
    }
    assert!("(".repeat(50_000).parse::<Type>().unwrap_err().problem.contains("64"));
}

#[test]
fn no_unboxed_part_is_silently_read_as_a_pointer() {
    for (text, problem) in [
        ("(Int#, Double#)", "a boxed tuple cannot hold the unboxed `Int#`: write `(#` and `#)`"),
        ("(# Any, (Int, (# #)) #)", "a boxed tuple cannot hold the unboxed `(# #)`"),
        ("[Double#]", "a boxed list cannot hold the unboxed `Double#`"),
        ("Maybe (Int#)", "`Maybe` cannot take the unboxed `(Int#)`"),
        ("IO (# Int#, Int# #)", "`IO` cannot take the unboxed `(# Int#, Int# #)`"),
        ("(# Any ByteArray# #)", "`Any` cannot take the unboxed `ByteArray#`"),
        ("(# Int# Double #)", "expected `,` or `|` before `Double`"),
        ("Array# Int#", "expected `,` or `|` before `Int#`"),
        ("Maybe Integer#", "`Integer#` is not a primitive type"),
        ("Int# -> (# Int#, Double# #)", "its result, `(# Int#, Double# #)`, or its arguments"),
        ("(Int -> Word#)", "not of a function"),
    ] {
        let refusal = text.parse::<Type>().unwrap_err().problem;
        assert!(refusal.contains(problem), "{text}: {refusal}");
    }
    for text in ["(Int, [a])", "Int -> Bool", "Maybe (Int# -> Int#)", "(# Int# -> Int# #)"] {
        assert_eq!(reps(text), [Rep::Lifted], "{text}");
    }
    assert_eq!(reps("MutVar# s (Array# ByteArray#)"), [Rep::Unlifted]);
}

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(any::<u8>(), 0..120)
}

fn signatures() -> impl Strategy<Value = Type> {
    bytes().prop_map(|bytes| signature(&mut Choices::replay(&bytes)))
}

/// The machine before `step`, and what is required of it afterwards.
fn staged(step: Step) -> (Scene, Vec<Requirement>) {
    let mut scene = Scene::new(Setup {
        version: Version::Ghc10,
        profiling: false,
        stack: 1 << 40,
        rsp: 2 << 40,
        base_reg: 3 << 40,
        hp: 4 << 40,
        tso: 5 << 40,
        exits: [1, 2, 3],
        info: std::array::from_fn(|routine| 8 + routine as u64),
    });
    scene.begin(&Case::of(step), &mut vec![0; Setup::STACK_WORDS]).unwrap();
    let required = scene.requirements();
    (scene, required)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_word_round_trips(bitmap in 0..1u32 << 24, spill in 0..1u64 << 40) {
        let word = CallInfo::new(bitmap, spill);
        prop_assert_eq!((word.bitmap(), word.spill()), (bitmap, spill));
        prop_assert_eq!(word.active_bits().map(|bit| 1 << bit).sum::<u32>(), bitmap);
        prop_assert_eq!(word.to_string().parse(), Ok(word));
    }

    #[test]
    fn a_type_round_trips(signature in signatures()) {
        prop_assert_eq!(signature.to_string().parse(), Ok(signature));
    }

    #[test]
    fn no_two_values_share_a_place(signature in signatures(), target in 0..Target::ALL.len()) {
        let target = &Target::ALL[target];
        let layout = Layout::of(&signature, target);
        let (mut registers, mut words) = (BTreeSet::new(), Vec::new());
        for value in &layout.values {
            match value.location {
                Location::Register(register) => {
                    prop_assert!(words.is_empty(), "a register after the first miss");
                    prop_assert!(registers.insert((target.backing(register.bank), register.number)));
                }
                Location::Spill(first) => words.extend(first..first + layout.words(value)),
            }
        }
        prop_assert_eq!(words, Vec::from_iter(0..layout.spill_words));
    }

    #[test]
    fn every_word_of_a_tuple_is_among_the_emittable(signature in signatures()) {
        let layout = Layout::of(&signature, X86_64);
        if layout.values.len() > 1 && layout.limit(Transfer::Return, Version::Ghc9).is_none() {
            let word = layout.call_info(Transfer::Return);
            prop_assert!(Repertoire::new(Version::Ghc9, |_| true).emittable(Frame::RetT).contains(&word));
        }
    }

    #[test]
    fn push_and_pop_are_inverses(bitmap in 0..BITMAPS, spill in 0..300u64) {
        let word = CallInfo::new(bitmap, spill);
        // Each is a list of registers, with the distance of each one's word from the spill.
        let moves = |frame, rule| {
            let (scene, required) = staged(Step::raw(frame, word));
            let at = *scene.geometry();
            let places = (at.header..at.spill).map(Place::Stack).chain(ARGUMENT_REGISTERS);
            let source = |value| places.clone().find(|&it| scene.before().at(it) == value).unwrap();
            let pairs = required.iter().filter(|it| it.rule == rule).map(|it| match (it.place, source(it.expected)) {
                (Place::Stack(index), register) | (register, Place::Stack(index)) => (register, at.spill - index),
                _ => panic!("a move has one end on the stack"),
            });
            (Vec::from_iter(pairs), at.sp().1 as i64 - at.sp().0 as i64)
        };
        let (popped, up) = moves(Frame::RetT, Rule::Register);
        prop_assert_eq!(popped.len(), bitmap.count_ones() as usize);
        prop_assert_eq!(moves(Frame::CtoiT, Rule::PushedValue), (popped, -up));
    }

    #[test]
    fn shrinking_stays_valid_and_ends(bytes in bytes()) {
        let repertoire = Repertoire::new(Version::Ghc10, |_| true);
        let mut case = repertoire.generate(None, &mut Choices::replay(&bytes));
        for round in 0.. {
            prop_assert_eq!(case.validate(), Ok(()));
            prop_assert!(round < 2000);
            let candidates = Vec::from_iter(case.smaller().take(8));
            let Some(next) = candidates.get(round % candidates.len().max(1)) else { break };
            case = next.clone();
        }
    }
}
