// The GPU kernel. It follows the steps of the CPU kernels, so that all draw the same picture. A thread block
// draws one cell. A thread draws 2×2 pixels, which share one chroma sample. It is C++11 with no header, so
// that both NVRTC 10.2 and a host compiler accept it. CELL and BLENDED come from table.py, as compiler
// options.

#define MEMBER __device__ __forceinline__
#define INLINE static MEMBER
#define UNROLL(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

typedef unsigned char Byte;
typedef unsigned int Uint;

struct Plane {
    Byte* address;
    long long stride, step, width, height;
};

// Blue, green and red.
struct Colour {
    Uint level[3];
};

struct Curve {
    float start, slope, curvature;
};

struct Picture {
    const float *nodes, *weights, *gains, *matrices;
    const int* cells;
    const Plane* planes;
    int cameras, rows, gain_rows, gain_columns, first_row;
};

// One camera in one cell. The grids start at the cell's corner. A cell that is not blended has no weights.
struct Camera {
    const Plane* planes;
    const float *matrix, *nodes, *weights, *gains_above, *gains_below;
    int gain_step, node_columns;
};

const int NODE_STEP = CELL / 2, X = 0, Y = 1, REACH = 2;
const float UNIT_GAIN = 4096;

// If the first operand is NaN, both return the second.
template <class T> INLINE T maximum(T value, T bound) { return value > bound ? value : bound; }
template <class T> INLINE T minimum(T value, T bound) { return value < bound ? value : bound; }
INLINE float clamp(float value, float low, float high) { return minimum(maximum(value, low), high); }
INLINE float inverse(float weight) { return 1 / maximum(weight, 1e-20f); }

INLINE Curve quadratic(float start, float middle, float end) {
    const float curvature = ((end - middle) - (middle - start)) * (0.5f / (NODE_STEP * NODE_STEP));
    const Curve curve = {start, (middle - start) * (1.0f / NODE_STEP) - curvature * NODE_STEP, curvature};
    return curve;
}

INLINE float eval(Curve curve, float position) {
    return fmaf(fmaf(curve.curvature, position, curve.slope), position, curve.start);
}

// The quadratic that interpolates a field down pixel column x of a cell. `first` is the cell's first node.
INLINE Curve column_curve(const float* __restrict__ first, int node_step, int row_step, float x) {
    float across[3];
    UNROLL(row, 3) {
        const float* nodes = first + row * row_step;
        across[row] = eval(quadratic(nodes[0], nodes[node_step], nodes[2 * node_step]), x);
    }
    return quadratic(across[0], across[1], across[2]);
}

// In 8.8 fixed point. Clamping keeps every read inside the plane, even for NaN.
INLINE Uint to_fixed_point(float position, int side) {
    return clamp(position * 256 + 0.5f, 0, (side - 1) * 256 - 1);
}

// A bilinear read of one byte of each pixel, in 8.8 fixed point.
INLINE Uint bilinear(const Plane& plane, float at_x, float at_y, int byte) {
    const Uint x = to_fixed_point(at_x, plane.width), y = to_fixed_point(at_y, plane.height);
    const Uint stride = plane.stride, step = plane.step, right = x & 255, below = y & 255;
    const Byte* first = plane.address + ((y >> 8) * stride + (x >> 8) * step + byte);
    const Uint upper = __ldg(first) * (256 - right) + __ldg(first + step) * right;
    const Uint lower = __ldg(first + stride) * (256 - right) + __ldg(first + stride + step) * right;
    return upper - (upper * below >> 8) + (lower * below >> 8);
}

// A pixel's colour, less its scaled luma, from one read of the chroma. x and y are in pixels of the luma.
INLINE void read_tint(const Plane* __restrict__ planes, const float* __restrict__ matrix, float x, float y, float* tint) {
    float u = 128, v = 128;
    if (planes[1].address) {
        const float chroma_x = (x - 0.5f) / 2, chroma_y = planes[1].height == planes[0].height ? y : (y - 0.5f) / 2;
        u = bilinear(planes[1], chroma_x, chroma_y, 0) / 256.0f;
        v = bilinear(planes[2], chroma_x, chroma_y, 0) / 256.0f;
    }
    UNROLL(channel, 3) {
        const float* row = matrix + 4 * channel;
        tint[channel] = fmaf(u, row[1], fmaf(v, row[2], row[3]));
    }
}

// Two pixels of a column, from line y, in 8.8 fixed point. They share one read of the chroma.
INLINE void read_pair(const Camera& camera, Curve xs, Curve ys, int y, Colour* pair) {
    const Plane first = camera.planes[0];
    if (first.step == 3) {
        UNROLL(line, 2) UNROLL(channel, 3) {
            pair[line].level[channel] = bilinear(first, eval(xs, y + line), eval(ys, y + line), channel);
        }
        return;
    }
    float tint[3];
    read_tint(camera.planes, camera.matrix, eval(xs, y + 0.5f), eval(ys, y + 0.5f), tint);
    UNROLL(line, 2) {
        const float grey = bilinear(first, eval(xs, y + line), eval(ys, y + line), 0) * camera.matrix[0];
        UNROLL(channel, 3) pair[line].level[channel] = clamp(fmaf(tint[channel], 256, grey), 0, 255 << 8);
    }
}

// The gain down pixel column x of the cell.
INLINE Curve gain_curve(const Camera& camera, int channel, float x) {
    const float *above = camera.gains_above + channel, *below = camera.gains_below + channel;
    const float top = fmaf(x / CELL, above[camera.gain_step] - above[0], above[0]);
    const float bottom = fmaf(x / CELL, below[camera.gain_step] - below[0], below[0]);
    const Curve ramp = {top, (bottom - top) / CELL, 0};
    return ramp;
}

// Turns 8.8 fixed point into 8-bit levels. Saturated white stays white, so it gets no tint.
INLINE void apply_gains(const Camera& camera, int x, int y, Colour* pair) {
    Uint white[2];
    UNROLL(line, 2) {
        const Uint* level = pair[line].level;
        white[line] = maximum(minimum(minimum(level[0], level[1]), level[2]) >> 6, 765u) - 765;
    }
    UNROLL(channel, 3) {
        const Curve ramp = gain_curve(camera, channel, x);
        const Uint start = ramp.start * UNIT_GAIN + 0.5f, step = ramp.slope * UNIT_GAIN + 65536.5f;
        UNROLL(line, 2) {
            const Uint gain = (start + step * (y + line)) & 0xFFFF;
            Uint& level = pair[line].level[channel];
            level = minimum(maximum(((level * gain >> 16) + 8) >> 4, white[line]), 255u);
        }
    }
}

INLINE Curve node_curve(const Camera& camera, int field, float x) {
    return column_curve(camera.nodes + field, 3, 3 * camera.node_columns, x);
}

// The weight is never zero inside the frame, so that the camera fills pixels that no other camera sees.
INLINE float weight_at(const Camera& camera, float x, float y) {
    if (!camera.weights) return 1;
    const float source_x = eval(node_curve(camera, X, x), y) + 0.5f, source_y = eval(node_curve(camera, Y, x), y) + 0.5f;
    const float across = minimum(source_x, int(camera.planes[0].width) - source_x);
    const float vertical = minimum(source_y, int(camera.planes[0].height) - source_y);
    const float weight = eval(column_curve(camera.weights, 1, camera.node_columns, x), y);
    return minimum(minimum(across, vertical), eval(node_curve(camera, REACH, x), y)) >= 0 ? maximum(weight, 1e-6f) : 0;
}

// Limited-range BT.601, counted from black.
INLINE float to_y(const float* bgr) { return bgr[0] * 0.097906f + bgr[1] * 0.504129f + bgr[2] * 0.256788f; }
INLINE float to_u(const float* bgr) { return bgr[0] * 0.439216f - bgr[1] * 0.290993f - bgr[2] * 0.148223f; }
INLINE float to_v(const float* bgr) { return bgr[2] * 0.439216f - bgr[1] * 0.367788f - bgr[0] * 0.071427f; }

INLINE void write_yuv(const Plane* __restrict__ out, int x, int y, const float (&luma)[2][2], float u, float v) {
    if (x >= out[0].width || y >= out[0].height) return;
    UNROLL(line, 2) UNROLL(side, 2) out[0].address[(y + line) * out[0].stride + x + side] = luma[side][line] + 16.5f;
    const long long offset = y / 2 * out[1].stride + x / 2 * out[1].step;
    out[1].address[offset] = u + 128.5f;
    out[2].address[offset] = v + 128.5f;
}

// The weighted sums of a 2×2 block in BGR, as in kernel.py.
struct BgrBlock {
    float sums[2][2][3], weights[2][2];

    MEMBER void add(const Camera& camera, int x, int y) {
        UNROLL(side, 2) {
            Colour pair[2];
            read_pair(camera, node_curve(camera, X, x + side), node_curve(camera, Y, x + side), y, pair);
            apply_gains(camera, x + side, y, pair);
            UNROLL(line, 2) {
                const float weight = weight_at(camera, x + side, y + line);
                UNROLL(channel, 3) sums[side][line][channel] += weight * pair[line].level[channel];
                weights[side][line] += weight;
            }
        }
    }

    MEMBER void write(const Plane* __restrict__ out, int x, int y) const {
        float luma[2][2], mean[3] = {};
        UNROLL(line, 2) UNROLL(side, 2) {
            const bool is_stored = out[0].step == 3 && x + side < out[0].width && y + line < out[0].height;
            float colour[3];
            UNROLL(channel, 3) {
                const Byte level = sums[side][line][channel] * inverse(weights[side][line]) + 0.5f;
                if (is_stored) out[0].address[(y + line) * out[0].stride + 3 * (x + side) + channel] = level;
                colour[channel] = level, mean[channel] += level / 4.0f;
            }
            luma[side][line] = to_y(colour);
        }
        if (out[0].step != 3) write_yuv(out, x, y, luma, to_u(mean), to_v(mean));
    }
};

// The same in YUV, as in yuv_kernel.py: colour is worked out once, at the block's centre.
struct YuvBlock {
    float sums[2][2], weights[2][2], u_sum, v_sum, chroma_weight;

    MEMBER void add(const Camera& camera, int x, int y) {
        const float centre_x = x + 0.5f, centre_y = y + 0.5f;
        const float source_x = eval(node_curve(camera, X, centre_x), centre_y);
        const float source_y = eval(node_curve(camera, Y, centre_x), centre_y);
        float tint[3], gain[3], colour[3], mean = 0;
        read_tint(camera.planes, camera.matrix, source_x, source_y, tint);
        UNROLL(channel, 3) gain[channel] = eval(gain_curve(camera, channel, centre_x), centre_y);
        const float least_tint = minimum(minimum(tint[0], tint[1]), tint[2]);
        UNROLL(side, 2) UNROLL(line, 2) {
            const Curve xs = node_curve(camera, X, x + side), ys = node_curve(camera, Y, x + side);
            const float grey = bilinear(camera.planes[0], eval(xs, y + line), eval(ys, y + line), 0) * camera.matrix[0] / 256;
            const float white = ((grey + least_tint) * 4 - 765) * (219.0f / 255), weight = weight_at(camera, x + side, y + line);
            UNROLL(channel, 3) colour[channel] = (grey + tint[channel]) * gain[channel];
            sums[side][line] += weight * clamp(maximum(to_y(colour), white), 0, 219);
            weights[side][line] += weight;
            mean += grey / 4;
        }
        const float white = maximum((mean + least_tint) * 4 - 765, 0.0f), weight = weight_at(camera, centre_x, centre_y);
        UNROLL(channel, 3) colour[channel] = clamp((mean + tint[channel]) * gain[channel], white, 255);
        u_sum += weight * to_u(colour), v_sum += weight * to_v(colour), chroma_weight += weight;
    }

    MEMBER void write(const Plane* __restrict__ out, int x, int y) const {
        float luma[2][2];
        UNROLL(side, 2) UNROLL(line, 2) luma[side][line] = sums[side][line] * inverse(weights[side][line]);
        write_yuv(out, x, y, luma, u_sum * inverse(chroma_weight), v_sum * inverse(chroma_weight));
    }
};

template <class Block> INLINE void draw_block(const Picture& picture) {
    const int row = picture.first_row + blockIdx.y, column = blockIdx.x, x = 2 * threadIdx.x, y = 2 * threadIdx.y;
    const int node_columns = 2 * gridDim.x + 1, cell = picture.cells[row * gridDim.x + column];
    const int gain_rows = picture.gain_rows, gain_columns = picture.gain_columns, left = minimum(column, gain_columns - 1);
    const bool is_blended = cell & BLENDED;
    Block block = {};
    for (int index = is_blended ? 0 : cell; index < (is_blended ? picture.cameras : cell + 1); index++) {
        if (is_blended && !(cell >> index & 1)) continue;
        const int node = (index * (2 * picture.rows + 1) + 2 * row) * node_columns + 2 * column;
        const float* gains = picture.gains + 3 * (index * gain_rows * gain_columns + left);
        const Camera camera = {
            picture.planes + 3 * index,
            picture.matrices + 12 * index,
            picture.nodes + 3 * node,
            is_blended ? picture.weights + node : nullptr,
            gains + 3 * gain_columns * minimum(row, gain_rows - 1),
            gains + 3 * gain_columns * minimum(row + 1, gain_rows - 1),
            left + 1 < gain_columns ? 3 : 0,
            node_columns,
        };
        block.add(camera, x, y);
    }
    block.write(picture.planes + 3 * picture.cameras, column * CELL + x, row * CELL + y);
}

// `planes` has three for each camera, and then three for the result. The grid covers whole rows of cells.
extern "C" __global__ void draw(
    const float* __restrict__ nodes,
    const float* __restrict__ weights,
    const int* __restrict__ cells,
    const float* __restrict__ gains,
    const Plane* __restrict__ planes,
    const float* __restrict__ matrices,
    int cameras,
    int rows,
    int gain_rows,
    int gain_columns,
    int first_row
) {
    const Picture picture = {nodes, weights, gains, matrices, cells, planes, cameras, rows, gain_rows, gain_columns, first_row};
    bool stays_in_yuv = true;
    for (int index = 0; index <= cameras; index++) stays_in_yuv &= planes[3 * index].step != 3;
    if (stays_in_yuv) {
        draw_block<YuvBlock>(picture);
    } else {
        draw_block<BgrBlock>(picture);
    }
}
