// Unwinds through a frame that has something to clean up, as a C++ exception does. Compile it with -fexceptions.
#include <setjmp.h>
#include <unwind.h>

#define KEEP __attribute__((noipa))

static jmp_buf caught;
static int is_clean;

static _Unwind_Reason_Code stop(int version, _Unwind_Action actions, _Unwind_Exception_Class class,
                                struct _Unwind_Exception *exception, struct _Unwind_Context *context, void *argument) {
    if (is_clean)
        longjmp(caught, 1);
    return _URC_NO_REASON;
}

KEEP void clean(int *guard) {
    is_clean = 1;
}

KEEP void thrower(void) {
    static struct _Unwind_Exception exception;
    is_clean = 0;
    _Unwind_ForcedUnwind(&exception, stop, 0);
}

KEEP void passer(void) {
    __attribute__((cleanup(clean))) int guard = 0;
    thrower();
}

KEEP void catcher(void) {
    if (!_setjmp(caught))
        passer();
}

int main(void) {
    for (int round = 0; round < 6000; round++)
        catcher();
}
