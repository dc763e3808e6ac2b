utter_folder(cpu SOURCES attention.c cache.c conv.c cpu.c division.c frame_conv.c levels.c lstm.c
                         ops.c pack.c rows.c time_norm.c winograd.c kernels/generic.c
             USES utter_graph)

# Instruction-set flags apply to these objects only, which run after a check of the CPU.
function(kernel_level name source)
    add_library(kernels_${name} OBJECT kernels/${source})
    target_link_libraries(kernels_${name} PRIVATE utter_base)
    target_compile_definitions(kernels_${name} PRIVATE KERNELS_INIT=kernels_init_${name})
    target_compile_options(kernels_${name} PRIVATE ${ARGN})
    if(UTTER_SANITIZE)
        target_compile_definitions(kernels_${name} PRIVATE SANITIZED)
        # A tile's loops then unroll late, and GCC takes its sums for unset.
        target_compile_options(kernels_${name} PRIVATE
                               $<$<C_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
    endif()
    # These checks would keep a tile's sums out of registers, and make the tests ten times slower.
    # ASan still sees each access to a caller's memory, and generic.c has every check.
    if(UTTER_SANITIZE MATCHES undefined)
        target_compile_options(kernels_${name} PRIVATE -O2 -fno-sanitize-address-use-after-scope
                               -fno-sanitize=alignment,bounds,null,object-size,pointer-overflow
                               -fno-sanitize=signed-integer-overflow)
    endif()
    target_sources(utter_cpu PRIVATE $<TARGET_OBJECTS:kernels_${name}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    set(avx2 -mavx2 -mfma -mf16c)
    set(avx512 -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl)
    kernel_level(avx2 vector_level.c ${avx2})
    kernel_level(avxvnni vector_level.c ${avx2} -mavxvnni)
    kernel_level(avx512 vector_level.c ${avx512})
    kernel_level(avx512_vnni vector_level.c ${avx512} -mavx512vnni)
    kernel_level(avx512_bf16 vector_level.c ${avx512} -mavx512vnni -mavx512bf16)
    kernel_level(amx amx.c ${avx512} -mamx-tile -mamx-bf16 -mamx-int8)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    # GCC would move loads ahead before it assigns registers, and so push a tile's sums out.
    set(arm $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)
    kernel_level(neon vector_level.c ${arm})
    kernel_level(dotprod vector_level.c ${arm} -march=armv8.2-a+dotprod)
    kernel_level(i8mm vector_level.c ${arm} -march=armv8.2-a+dotprod+i8mm+bf16)
endif()
