//! Loads GDAL when it is first called.
//!
//! GDAL brings over a hundred shared libraries, and loading them takes longer than a query does.
//! So the binary has a stub for each of its functions, which `build.rs` lists, and does not name the
//! library. A stub jumps through a slot, which its first call fills.

#![expect(unsafe_code, reason = "Linux has no other way to delay loading a library")]

use std::ffi::{CStr, c_char, c_void};

const LIBRARY: &str = concat!(env!("GDAL_LIBRARY"), "\0");

// In the System V calling convention r10 and r11 are free at a call, and arguments are in rdi, rsi,
// rdx, rcx, r8, r9, xmm0 to xmm7, and for a variadic function rax. Each stub has sections of its
// own, so that the linker drops those that nothing calls.
std::arch::global_asm!(
    r#"
    .macro gdal_stub name
        .pushsection .text.gdal.\name, "ax"
        .globl \name
        .hidden \name
        .type \name, @function
        \name:
            leaq .Lslot_\name(%rip), %r11
            jmp *(%r11)
        .popsection
        .pushsection .data.gdal.\name, "aw"
        .balign 8
        .Lslot_\name:
            .quad gdal_first_call
            .asciz "\name"
        .popsection
    .endm

    gdal_first_call:
        .irp register, rdi, rsi, rdx, rcx, r8, r9, rax, r11
            pushq %\register
        .endr
        subq $136, %rsp
        .irp number, 0, 1, 2, 3, 4, 5, 6, 7
            movaps %xmm\number, 16 * \number(%rsp)
        .endr
        leaq 8(%r11), %rdi
        call {find}
        movq %rax, %r10
        .irp number, 0, 1, 2, 3, 4, 5, 6, 7
            movaps 16 * \number(%rsp), %xmm\number
        .endr
        addq $136, %rsp
        .irp register, r11, rax, r9, r8, rcx, rdx, rsi, rdi
            popq %\register
        .endr
        movq %r10, (%r11)
        jmp *%r10
    "#,
    include_str!(concat!(env!("OUT_DIR"), "/gdal.s")),
    find = sym find,
    options(att_syntax),
);

/// The address of one of GDAL's functions. Without it the process ends, as the loader would end it.
unsafe extern "C" fn find(name: *const c_char) -> *mut c_void {
    // SAFETY: both names end in a zero byte, and `dlerror` has a text after either call has failed.
    unsafe {
        let library = libc::dlopen(LIBRARY.as_ptr().cast(), libc::RTLD_LAZY | libc::RTLD_GLOBAL);
        let function = if library.is_null() { library } else { libc::dlsym(library, name) };
        if function.is_null() {
            let cause = CStr::from_ptr(libc::dlerror()).to_string_lossy();
            eprintln!("error: cannot load GDAL: {cause}. Install it, or build soilflow again");
            signal_hook::low_level::exit(127);
        }
        function
    }
}
