/* The constant descriptors that the generator writes and the engine reads. */
#ifndef CULEAN_TABLES_H
#define CULEAN_TABLES_H

#include "platform/cpython.h"

typedef struct cl_type cl_type;
typedef struct cl_member cl_member;
typedef struct cl_frame cl_frame;
typedef struct cl_module cl_module;
typedef struct cl_library cl_library;

/* One argument as the library receives it. */
typedef union {
    uint64_t u;
    int64_t i;
    double d;
    float f;
    void *p;
} cl_value;

/* The releases of cuda-bindings that have a name, numbered as 130301 for 13.3.1. A bound of 0 is open. */
typedef struct {
    uint32_t since, until;
} cl_releases;

/* The release that culean stands in for, or its sibling in CUDA 13. Fixed when the engine is imported. */
extern uint32_t cl_release;
/* The major version of CUDA that this binary serves. */
extern const int cl_major;

static inline bool cl_is_served(cl_releases releases) {
    return cl_release >= releases.since && (!releases.until || cl_release <= releases.until);
}

/* ---- Types ---- */

typedef enum {
    CL_INTEGER,
    CL_ENUM,
    CL_HANDLE,
    CL_ADDRESS, /* void *, an int in Python */
    CL_BOOL,
    CL_FLOAT,
    CL_TEXT, /* char *, copied up to its NUL */
    CL_STRUCT,
    CL_ARRAY,  /* `count` of `item`, or as many as a parameter or member says */
    CL_BYTES,  /* char[count], all of it */
    CL_STRING, /* char[count], up to its NUL */
} cl_form;

enum {
    CL_SIGNED = 1 << 0,
    CL_OPAQUE = 1 << 1,       /* a handle that is a pointer in C, or its int in the raising dialect */
    CL_RAISING = 1 << 2,      /* a struct, enum or array of the raising dialect */
    CL_HAS_POINTERS = 1 << 3, /* a struct with a pointer member at any depth */
    CL_HAS_LISTS = 1 << 4,    /* a struct with a counted pointer member at any depth */
    CL_SEQUENCE = 1 << 5,     /* a struct class whose objects are arrays */
    CL_DECODED = 1 << 6,      /* text that reads as str */
    CL_AS_NUMPY = 1 << 7,     /* an array that reads as a NumPy array, not a list */
    CL_AS_MEMORYVIEW = 1 << 8,
    CL_AS_STRUCTS = 1 << 9,   /* an array that reads as one CL_SEQUENCE object */
    CL_HEXADECIMAL = 1 << 10, /* bytes that repr shows as hex digits */
    CL_VERSIONED = 1 << 11,   /* a struct whose members' `initial` values a call fills in: its versions */
    CL_MAY_GROW = 1 << 12,    /* a struct that a newer library may take to be longer: see cl_room */
    CL_PRESET = 1 << 13,      /* a struct that starts with its members' `initial` values */
    CL_MOVED = 1 << 14,       /* a struct whose members have other offsets in the other major version */
};

typedef struct {
    const char *name;
    int64_t value;
    const char *doc;
    cl_releases releases;
    bool is_unshared; /* the other major version lacks its value */
} cl_enumerator;

/* The class of a handle or struct type. It is static, so objects need not count references to it. */
typedef struct {
    PyTypeObject type;
    const cl_type *info;
    const cl_member **by_name; /* structs: open hash table over `names` */
    PyObject **names;
    const cl_member **with_lists; /* structs: the members that are or contain counted lists, then NULL */
    size_t mask;
    void *spare; /* structs: a dead object with its memory, for the next one. Only where CL_HAS_GIL. */
} cl_class;

typedef struct {
    int64_t number;
    PyObject *member;
} cl_enum_slot;

/* The class of an enum type and an open hash table from value to member. */
typedef struct {
    PyTypeObject *type;
    cl_enum_slot *slots;
    size_t mask;
} cl_enum_class;

struct cl_type {
    const char *name; /* qualified, where the type has a class */
    uint8_t form;
    uint8_t views; /* structs: how many members cache a view */
    uint16_t flags;
    uint16_t align;
    uint32_t size;
    uint32_t count;          /* members, enumerators or items */
    uint32_t family;         /* classes of one family stand in for each other; 0 marks a sized integer */
    uint32_t int_enum_until; /* an enum of the standard library's up to this release, where later than for most */
    int64_t minimum;
    uint64_t maximum;
    union {
        cl_class *cls;
        cl_enum_class *enum_class;
    };
    union {
        const cl_member *members;
        const cl_enumerator *enumerators;
        const cl_type *item;
    };
    const char *base; /* qualified name of the base class, which may be in another module */
    const char *doc;
    PyMethodDef *methods;
};

#define CL_IS_SIGNED(T) ((T) - 1 < (T)1)
#define CL_LAYOUT(T) .size = sizeof(T), .align = alignof(T)
#define CL_RANGE(T)                                                                                                    \
    CL_LAYOUT(T), .minimum = CL_IS_SIGNED(T) ? INT64_MIN >> (64 - 8 * sizeof(T)) : 0,                                  \
        .maximum = UINT64_MAX >> (64 - 8 * sizeof(T) + CL_IS_SIGNED(T))
/* Takes the bit pattern written either way, as C does for enums and addresses. */
#define CL_EITHER_SIGN(T)                                                                                              \
    CL_LAYOUT(T), .minimum = INT64_MIN >> (64 - 8 * sizeof(T)), .maximum = UINT64_MAX >> (64 - 8 * sizeof(T))

/* ---- Members and parameters ---- */

enum {
    CL_WRITTEN = 1 << 0,       /* the library writes through this pointer */
    CL_OPTIONAL = 1 << 1,      /* NULL is allowed whatever the count says */
    CL_RETAINED = 1 << 2,      /* the library keeps using it after the call */
    CL_TAKES_ADDRESS = 1 << 3, /* an int stands for the pointer itself */
    CL_PATH = 1 << 4,          /* text in the file system's encoding */
    CL_TAKES_BYTES = 1 << 5,   /* an output that may be a bytes object, as published examples pass */
    CL_HAS_DEFAULT = 1 << 6,   /* when left out, the argument is `fallback`; otherwise None */
    CL_SETS_COUNT = 1 << 7,    /* its number of items goes to the parameter or member `other` */
    CL_REQUIRED = 1 << 8,      /* NULL is refused */
    CL_IN_UNION = 1 << 9,
    CL_HIDDEN = 1 << 10,           /* a member that only the NumPy dtype shows */
    CL_SKIPS_MARK = 1 << 11,       /* text whose byte order mark, which compilers refuse, is left out */
    CL_IN_PLACE = 1 << 12,         /* a list whose items the library must get themselves, never a copy of them */
    CL_ON_HOST = 1 << 13,          /* a member whose `length` bytes are host memory */
    CL_AS_COLUMN = 1 << 14,        /* a member that reads as a NumPy column, however many items its struct has */
    CL_SHOWN_AS_ADDRESS = 1 << 15, /* a `void *`, which repr shows in hex digits */
    CL_READS_FIRST = 1 << 16,      /* an array of structs whose members read as those of its first item */
};

/* How a member is read and written; both take the cl_member as their closure. */
typedef struct {
    getter get;
    setter set;
} cl_access;

struct cl_member {
    const char *name;
    const cl_type *type;
    const cl_access *access;
    uint32_t offset;
    uint32_t flags;
    uint8_t view;           /* its slot in the parent's cache of views */
    uint32_t other_offset;  /* where CL_MOVED: 1 more than its offset there, or 0 if it is absent */
    const cl_member *other; /* its count, or the other half of a callback */
    /* Items or bytes that the library reaches through this pointer, given the struct that contains it. */
    uint64_t (*length)(const void *parent);
    bool (*active)(const void *parent); /* whether the union holds this member */
    bool has_initial;                   /* see CL_VERSIONED and CL_PRESET */
    uint64_t initial;
    const void *detail;
    const char *doc;
    cl_releases releases;
};

static inline bool cl_member_is_shown(const cl_member *member) {
    return !(member->flags & CL_HIDDEN) && cl_is_served(member->releases);
}

typedef struct {
    const char *name; /* as the header spells it */
    cl_library *library;
    const char *request; /* the name, version and per-thread version to ask a resolver for */
    int version, per_thread_version;
    void *_Atomic address;
} cl_symbol;

/* A companion function that tells a length, such as the size of a log. */
typedef struct {
    cl_symbol *symbol;
    int64_t (*call)(void *address, const cl_value *values, cl_value *length);
} cl_query;

typedef struct cl_parameter cl_parameter;

/* One shape of parameter. Each step may be NULL; all run with the GIL and return -1 or NULL on error. */
typedef struct {
    /* Converts the Python argument into frame->values[index]. */
    int (*take)(cl_frame *frame, const cl_parameter *parameter, int index, PyObject *object);
    /* Runs once all arguments are taken. Returns 1 to end the call with frame->status. */
    int (*prepare)(cl_frame *frame, const cl_parameter *parameter, int index);
    /* Runs after a successful call, for parameters marked CL_WRITTEN. */
    int (*finish)(cl_frame *frame, const cl_parameter *parameter, int index);
    /* Returns a new reference to the output. */
    PyObject *(*give)(cl_frame *frame, const cl_parameter *parameter, int index);
} cl_kind;

/* The kinds that shortcuts.h knows. A compiler can fold a test of this, but not one of a kind's address. */
typedef enum {
    CL_QUICK_NONE,
    CL_QUICK_ARRAY,
    CL_QUICK_BUFFER,
    CL_QUICK_BYTES_OUT,
    CL_QUICK_CALLBACK,
    CL_QUICK_CALLBACK_DATA,
    CL_QUICK_IMAGE,
    CL_QUICK_OPTION_VALUES,
    CL_QUICK_STRUCT,
    CL_QUICK_TEXT,
} cl_quick;

struct cl_parameter {
    const char *name;
    const cl_kind *kind; /* NULL for a plain value going in or coming out */
    const cl_type *type;
    int8_t argument;      /* position among Python's arguments, or -1 */
    int8_t result;        /* position among the outputs, or -1 */
    int8_t other, second; /* parameters that the kind works with, or -1 */
    uint16_t flags;
    int16_t fallback : 12;
    uint16_t quick : 4;
    uint64_t (*length)(const cl_value *values);     /* items or bytes that the call may touch */
    uint64_t (*filled)(const cl_value *values);     /* how many of them it wrote */
    const cl_query *query;                          /* asked in place of `length` */
    uint64_t (*on_host)(const cl_value *values);    /* whether it is host memory; NULL where it always is */
    uint64_t (*on_failure)(const cl_value *values); /* whether a call that failed has defined this output */
    const void *detail;
};

/* The value type that goes with one enumerator of a selector parameter. */
typedef struct {
    int64_t selector;
    const cl_type *type; /* NULL ends a table */
    bool sized;          /* another option, `size_option`, gives this one's length */
    int64_t size_option;
} cl_attribute;

typedef struct {
    void (*trampoline)(void);
    const cl_type *result;            /* NULL for void */
    int64_t failure;                  /* returned when the Python callable raises */
    int count, data;                  /* `data` is the user data's position, or -1 */
    const cl_type *const *parameters; /* a struct stands for a pointer to it */
} cl_callback;

/* ---- Functions and modules ---- */

#define CL_MAX_PARAMETERS 20

/* The names that a callable takes. `interned` caches them as a tuple. */
typedef struct {
    const char *name;
    const char *const *keywords;
    PyObject *_Atomic *interned;
    uint8_t count, required;
} cl_signature;

enum {
    CL_RAISES = 1 << 0,
    CL_KEEPS_GIL = 1 << 1,
    CL_PREPARES = 1 << 2,      /* some parameter has a kind */
    CL_FINISHES = 1 << 3,      /* some parameter is CL_WRITTEN */
    CL_BARE = 1 << 4,          /* returns its outputs without a status */
    CL_GIVES_SCALARS = 1 << 5, /* no output is large or refers to another object */
};

typedef struct {
    cl_signature signature;
    cl_module *module;
    cl_symbol *symbol;
    int64_t (*call)(void *address, const cl_value *values);
    const cl_parameter *parameters;
    uint8_t count, results, flags;
    /* The hooks, any of which may be NULL. Each passes the parameters that the table names to a function of ours. */
    int (*run)(cl_frame *frame);    /* replaces cl_frame_invoke, which it calls in turn; -1 with an exception */
    void (*after)(cl_frame *frame); /* once the call has succeeded; leaves no exception set */
    void (*explain)(cl_frame *frame, PyObject *error); /* adds to the exception of a failed call; likewise */
} cl_function;

typedef struct {
    const char *name;
    uint64_t value;
    bool is_signed;
    const char *text; /* in place of a number */
} cl_constant;

#define CL_CONSTANT(macro)                                                                                             \
    (uint64_t)(macro), _Generic((macro), unsigned long: false, unsigned long long: false, default: true)

typedef struct {
    const char *name;
    const cl_type *type;
} cl_export;

/* A name of earlier releases: a number, or the same as another name in its module. */
typedef struct {
    const char *name;
    cl_releases releases;
    int64_t value;
    const char *same_as;
} cl_former;

typedef struct {
    const char *name; /* qualified */
    int64_t status;
    const char *status_name, *doc;
} cl_error;

/* The start of the tables of any module. Its file is a line of Python that has the engine call `fill`. */
typedef struct cl_served {
    const char *name;
    int (*fill)(struct cl_served *self, PyObject *module);
} cl_served;

struct cl_module {
    cl_served served;
    cl_library *library;
    const cl_type *status;
    PyMethodDef *methods;
    PyMethodDef *extra_methods;
    const cl_export *exports; /* bases come first; each list ends with a NULL name */
    const cl_export *dtypes;
    const cl_constant *constants;
    const cl_former *former;  /* a later row replaces an earlier one */
    const char *error_name;   /* the raising dialect's base exception, qualified */
    PyType_Slot *error_slots; /* its docstring and __init__, where they are not the usual ones */
    const cl_error *errors;
    void (*explain)(cl_frame *frame, PyObject *error); /* as a function's, and after that */
    int (*finish)(PyObject *module);
    /* Filled in on import. */
    PyObject *success, *only_success, *error_base, **error_classes;
};

struct cl_library {
    const char *name;
    /* In these two, %d stands for the major version. */
    const char *file;        /* for the system loader; NULL where cuda-pathfinder finds it */
    const char *soname;      /* of one that cuda-pathfinder finds */
    const char *cuda12_file; /* of such a one in CUDA 12's wheels, below `nvidia` */
    const char *install;     /* what to do when it is missing, unless culean[cu12] has it */
    const char *headers;     /* the version of the headers that culean was built from */
    /* Finds one symbol, or returns NULL with or without an exception. NULL means dlsym. */
    void *(*resolve)(cl_library *library, const cl_symbol *symbol);
    /* Writes the loaded library's version. May be NULL. */
    void (*version)(char *text, size_t size);
    /* The library's words for a status. May be NULL, or return NULL; leaves no exception set. */
    const char *(*describe)(int64_t status);
    int64_t too_small; /* the status for a short output array, or 0 */
    cl_symbol *symbols;
    size_t count;
    void *_Atomic handle;
};

/* For length expressions in api/. They saturate, so that an absurd count is refused and never wraps. */
static inline uint64_t cl_minus(uint64_t left, uint64_t right) { return left > right ? left - right : 0; }

static inline uint64_t cl_plus(uint64_t left, uint64_t right) {
    uint64_t sum;
    return ckd_add(&sum, left, right) ? UINT64_MAX : sum;
}

static inline uint64_t cl_times(uint64_t left, uint64_t right) {
    uint64_t product;
    return ckd_mul(&product, left, right) ? UINT64_MAX : product;
}

/* A hash of `bits` bits. Addresses lie at regular distances, which multiplying by the golden ratio scatters. */
static inline size_t cl_scatter(uintptr_t address, int bits) {
    return address * UINT64_C(0x9E3779B97F4A7C15) >> (64 - bits);
}

/* The driver is asked for each function's ABI by version, and a versioned struct tells its own size. Other libraries
   are found by name alone, and have lengthened structs under the same name, so those get room to grow into. */
static inline uint64_t cl_grown(uint64_t bytes) { return cl_plus(cl_times(bytes, 3), 256); }

/* The bytes to allocate for `count` items that a library may write. */
static inline uint64_t cl_room(const cl_type *type, uint64_t count) {
    uint64_t bytes = cl_times(count, type->size);
    return type->flags & CL_MAY_GROW ? cl_grown(bytes) : bytes;
}

#define CL_REDUCE_DOC "__reduce__($self, /)\n--\n\nHelper for pickle."

/* The last part of a qualified name. */
static inline const char *cl_short_name(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

#endif
