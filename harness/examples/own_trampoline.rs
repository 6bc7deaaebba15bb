//! A runtime author's test of their own `stg_ret_d`. `cargo test --example own_trampoline` runs it.
#![cfg(test)]

use callcheck::Options;
use callcheck::ghci::Frames;

#[test]
fn my_frame_follows_the_convention() {
    let code = [
        0xf2, 0x0f, 0x10, 0x4d, 0x08, // movsd xmm1, [rbp+8]
        0x48, 0x83, 0xc5, 0x10, // add rbp, 16
        0xff, 0x65, 0x00, // jmp [rbp]
    ];
    let frames = Frames::from_code("mine", code, [("stg_ret_d_info", 0)]).unwrap();
    frames.clone().sweep(Options::default()).assert_clean();
    frames.proptest(Options::default(), 1000).assert_clean();
}
