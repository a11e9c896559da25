#pragma once
#include "hip/sixteen_bits.h"

using __half = _Float16;
using __half2 = HIP_vector_type<__half, 2>;
using half = __half;
using half2 = __half2;

HW_SIXTEEN_BITS(__half, __half2, half)
