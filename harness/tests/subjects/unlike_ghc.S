// Correct frames that share no habit with GHC's: they loop, call a subroutine, work in the C spill
// area and the red zone, and trample everything that the convention leaves free.
// A test plants a fault by defining one of the hooks, and leaves frames out with LAST.
#ifndef POPPED
#define POPPED
#endif
#ifndef RECEIVED
#define RECEIVED
#endif
#ifndef LAST
#define LAST 62
#endif
#define JUNK 0x5a5a5a5a
.intel_syntax noprefix
.text

// rax has the word. Inactive registers get junk, and so do the words that were popped.
pop_all:
    xor ecx, ecx
1:  mov edx, JUNK
    bt eax, ecx
    jnc 2f
    xchg rdx, [rbp]
    add rbp, 8
2:  mov [rsp + 64 + rcx * 8], rdx
    inc ecx
    cmp ecx, 12
    jb 1b
    mov rbx, [rsp + 64]; mov r14, [rsp + 72]; mov rsi, [rsp + 80]
    mov rdi, [rsp + 88]; mov r8, [rsp + 96]; mov r9, [rsp + 104]
    .irp n, 1, 2, 3, 4, 5, 6
    movups xmm\n, [rsp + 104 + 8 * \n]
    .endr
    POPPED
    ret

.globl stg_ret_t_info, stg_primcall_info
stg_ret_t_info:
.Lret_t:
    mov eax, [rbp + 16]
    add rbp, 24
    call pop_all
    shr eax, 24
    push qword ptr [rbp + rax * 8]
    ret

stg_primcall_info:
    mov eax, [rbp + 16]
    mov r11, [rbp + 24]
    add rbp, 32
    call pop_all
    mov [rsp - 128], r11
    mov [r13], r11
    pcmpeqd xmm0, xmm0
    jmp [rsp - 128]

.altmacro
.macro receiving_frame spill
.globl stg_ctoi_t\spill\()_info
stg_ctoi_t\spill\()_info:
    lea r10, [rbp + 8 * \spill]
    jmp receive
.endm
.set spill, 0
.rept LAST + 1
receiving_frame %spill
.set spill, spill + 1
.endr
.noaltmacro

receive:
    mov [rsp + 16288], rbx; mov [rsp + 16296], r14; mov [rsp + 16304], rsi
    mov [rsp + 16312], rdi; mov [rsp + 16320], r8; mov [rsp + 16328], r9
    .irp n, 1, 2, 3, 4, 5, 6
    movlps [rsp + 16328 + 8 * \n], xmm\n
    .endr
    mov rbx, [r10 + 16]
    mov ecx, 11
1:  mov r14, [rsp + 16288 + rcx * 8]
    mov [rbp - 8], r14
    bt ebx, ecx
    sbb rsi, rsi
    lea rbp, [rbp + rsi * 8]
    dec ecx
    jns 1b
    mov rax, [rip + stg_ret_t_info@GOTPCREL]
    mov rdx, [r10 + 24]
    mov qword ptr [rbp - 32], JUNK
    mov [rbp - 24], rax; mov [rbp - 16], rdx; mov [rbp - 8], rbx
    sub rbp, 24
    RECEIVED
    jmp stg_yield_to_interpreter@PLT

.section .note.GNU-stack, "", @progbits
