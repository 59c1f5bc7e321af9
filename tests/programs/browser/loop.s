# A loop with a call in it, whose instructions lie at known distances.
    .text
    .type count, @function
count:
    xor %eax, %eax
1:  add $1, %eax
    imul %eax, %eax # square it
    call helper
    dec %edi
    jne 1b
    ret
    .size count, . - count

    .type helper, @function
helper:
    ret
    .size helper, . - helper

    .section .note.GNU-stack, "", @progbits
