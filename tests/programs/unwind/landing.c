// Unwinds through a frame that has something to clean up, as a C++ exception does. Compile it with -fexceptions.
#include <setjmp.h>
#include <unwind.h>

#define KEEP __attribute__((noipa))

static jmp_buf caught;

static _Unwind_Reason_Code stop(int version, _Unwind_Action actions, _Unwind_Exception_Class class,
                                struct _Unwind_Exception *exception, struct _Unwind_Context *context, void *argument) {
    return _URC_NO_REASON;
}

// It unwinds no further, so that landing takes enough of the time for the summary to name it.
KEEP void clean(int *guard) {
    longjmp(caught, 1);
}

KEEP void thrower(void) {
    static struct _Unwind_Exception exception;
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
    for (int round = 0; round < 20000; round++)
        catcher();
}
