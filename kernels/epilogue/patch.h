// The outputs that one lane handles at a time, and how it reads and writes tensors there.
#pragma once
#include "epilogue/convert.h"

template <int Vectors>
struct Values {
  Floats vector[Vectors];
};

struct Row {
  u32 image, pixel;  // a matrix is one image
};

DEVICE Address address_of(const Tensor& tensor, u32 batch, Row row, u32 col) {
  return tensor.data + batch * tensor.batch_stride + row.image * tensor.image_stride +
         row.pixel * tensor.row_stride + col * tensor.col_stride;
}

// The same kVector columns of several rows. The rows and the first column are inside the output.
template <int Vectors>
struct Patch {
  u32 batch;
  Row rows[Vectors];
  int col, cols;  // how many of the columns are inside

  DEVICE bool in_vectors(const Tensor& tensor) const { return tensor.vectors && cols == kVector; }

  DEVICE Values<Vectors> read(const Tensor& tensor) const {
    const Type type = Type(tensor.type);
    Address from[Vectors];
    UNROLL for (int v = 0; v < Vectors; ++v) from[v] = address_of(tensor, batch, rows[v], col);
    if (size_of(type) == 2) return read_as<u16>(tensor, from);
    if (size_of(type) == 4) return read_as<u32>(tensor, from);
    // Bytes are rare, so they get the least code: a loop that shifts each one in.
    Values<Vectors> values{};
    ROLLED for (int i = 0; i < kVector; ++i) {
      UNROLL for (int v = 0; v < Vectors; ++v) {
        shift_in(values.vector[v], widen(take<u8>(tensor, from[v], i), type));
      }
    }
    return values;
  }

  // `inside(v)` says which vectors to write.
  DEVICE void write_vectors(const Tensor& tensor, const Values<Vectors>& values,
                            auto inside) const {
    const auto each = [&](auto write) {
      UNROLL for (int v = 0; v < Vectors; ++v)
          write(inside(v), address_of(tensor, batch, rows[v], col), values.vector[v]);
    };
    const auto rounded = [](Type type) {
      return [=](bool wanted, Address to, Floats floats) {
        store_if(wanted, to, bits_as<Chunk>(round_to_16_bits(floats, type)));
      };
    };
    if (Type(tensor.type) == Type::fp16) return each(rounded(Type::fp16));
    if (Type(tensor.type) == Type::bf16) return each(rounded(Type::bf16));
    each([](bool wanted, Address to, Floats floats) {
      store_if(wanted, to, bits_as<Chunk>(floats.lo));
      store_if(wanted, to + kChunkBytes, bits_as<Chunk>(floats.hi));
    });
  }

 private:
  // Loads column i and moves on to the next, unless that is outside.
  template <class Raw>
  DEVICE Raw take(const Tensor& tensor, Address& from, int i) const {
    const Raw raw = load<Raw>(from);
    from += i + 1 < cols ? tensor.col_stride : 0;
    return raw;
  }

  template <class Raw>
  DEVICE Values<Vectors> read_as(const Tensor& tensor, Address (&from)[Vectors]) const {
    using Raws [[gnu::aligned(kChunkBytes)]] = Vec<Raw, kVector>;
    Raws raw[Vectors];
    if (in_vectors(tensor)) {
      UNROLL for (int v = 0; v < Vectors; ++v) raw[v] = *(const GLOBAL Raws*)from[v];
    } else {
      UNROLL for (int i = 0; i < kVector; ++i) {
        UNROLL for (int v = 0; v < Vectors; ++v) raw[v][i] = take<Raw>(tensor, from[v], i);
      }
    }
    Values<Vectors> values;
    const auto widen_all = [&](Type type) {
      UNROLL for (int v = 0; v < Vectors; ++v) values.vector[v] = widen(raw[v], type);
    };
    if (sizeof(Raw) == 2)
      Type(tensor.type) == Type::fp16 ? widen_all(Type::fp16) : widen_all(Type::bf16);
    else
      Type(tensor.type) == Type::fp32 ? widen_all(Type::fp32) : widen_all(Type::int32);
    return values;
  }
};

// An int32 output takes the accumulator's own bits.
DEVICE void write_element(Address to, Type type, float value) {
  if (size_of(type) == 2)
    store<u16>(to, round_to_16_bits(value, type).x);
  else if (size_of(type) == 4)
    store(to, value);
  else
    store(to, round_to_8_bits(value, type));
}

DEVICE void write_patch(const Patch<1>& patch, const Tensor& tensor, Floats values) {
  if (patch.in_vectors(tensor))
    return patch.write_vectors(tensor, {values}, [](int) { return true; });
  Address to = address_of(tensor, patch.batch, patch.rows[0], patch.col);
  ROLLED for (int i = 0; i < patch.cols; ++i, to += tensor.col_stride, shift_in(values, 0)) {
    write_element(to, Type(tensor.type), values.x);
  }
}
