// TagMatch scoring. The launcher defines THREADS, the size of a block. The arrays are described in signatures.py and
// queries.py.

using Index = long long;

constexpr int WARP = 32, WARPS = THREADS / WARP;
constexpr unsigned ALL_LANES = 0xffffffff;
constexpr int MAX_K = 64;  // as in rule.py
constexpr int CHUNK = 32;  // compositions in shared memory at a time
constexpr Index NONE = -1;

__device__ double infinity() { return __longlong_as_double(0x7ff0000000000000); }

// Returns the first entry of a column whose artist is not below the one given, or the column's end.
__device__ Index seek(const int* artists, Index start, Index end, Index artist) {
    while (start < end) {
        const Index middle = (start + end) / 2;
        if (artists[middle] < artist) start = middle + 1;
        else end = middle;
    }
    return start;
}

__device__ double tag_score(double floor, double deviation_weight, float ours, float theirs) {
    return floor + deviation_weight * fabs(double(theirs) - double(ours));
}

// A block scores one set against THREADS artists. Warps spread a few columns over a table in shared memory, and then
// each thread folds its own artist's cells into a sorted list of the best k.
extern "C" __global__ void score_artists(
    const int* artists, const float* frequencies, const Index* starts, const int* rarity,
    const Index* bounds, const float* set_frequencies, const double* floors,
    double deviation_weight, double worst, Index k, Index min_shared,
    Index artist_count, double* scores  // [sets, artists]
) {
    __shared__ float table[CHUNK][THREADS];  // 0 where the artist lacks the composition
    __shared__ Index firsts[CHUNK];
    const int thread = threadIdx.x;
    const Index tiles = (artist_count + THREADS - 1) / THREADS;
    const Index set = blockIdx.x / tiles, first_artist = blockIdx.x % tiles * THREADS;

    double best[MAX_K];
    int found = 0;
    for (Index chunk = bounds[set]; chunk < bounds[set + 1]; chunk += CHUNK) {
        const int rows = min(Index(CHUNK), bounds[set + 1] - chunk);
        for (int row = 0; row < rows; ++row) table[row][thread] = 0;
        if (thread < rows) {
            const Index start = starts[chunk + thread];
            firsts[thread] = seek(artists, start, start + rarity[chunk + thread], first_artist);
        }
        __syncthreads();
        for (int row = thread / WARP; row < rows; row += WARPS) {
            const Index end = starts[chunk + row] + rarity[chunk + row];
            for (Index entry = firsts[row] + thread % WARP; entry < end; entry += WARP) {
                const Index cell = artists[entry] - first_artist;
                if (cell >= THREADS) break;
                table[row][cell] = frequencies[entry];
            }
        }
        __syncthreads();
        for (int row = 0; row < rows; ++row) {
            const float theirs = table[row][thread];
            if (theirs == 0) continue;
            const double score = tag_score(floors[chunk + row], deviation_weight, set_frequencies[chunk + row], theirs);
            if (found == k && score >= best[k - 1]) continue;
            if (found < k) ++found;
            int rank = found - 1;
            for (; rank > 0 && best[rank - 1] > score; --rank) best[rank] = best[rank - 1];
            best[rank] = score;
        }
    }
    if (first_artist + thread >= artist_count) return;
    double sum = 0;
    for (int rank = 0; rank < k; ++rank) sum += rank < found ? best[rank] : worst;
    scores[set * artist_count + first_artist + thread] = found >= min_shared ? sum / k : infinity();
}

// A score, and what settles a tie. The default is later than any with a finite score, and stands for nothing.
struct Key {
    double score = infinity();
    Index tie = NONE;

    __device__ bool operator<(const Key& other) const {
        return score < other.score || (score == other.score && tie < other.tie);
    }
};

// Gives every thread the lowest key of the block.
__device__ Key block_lowest(Key key) {
    __shared__ double warp_scores[WARPS];
    __shared__ Index warp_ties[WARPS];
    for (int step = WARP / 2; step; step /= 2) {
        const Key other{__shfl_xor_sync(ALL_LANES, key.score, step), __shfl_xor_sync(ALL_LANES, key.tie, step)};
        if (other < key) key = other;
    }
    if (threadIdx.x % WARP == 0) {
        warp_scores[threadIdx.x / WARP] = key.score;
        warp_ties[threadIdx.x / WARP] = key.tie;
    }
    __syncthreads();
    for (int warp = 0; warp < WARPS; ++warp) {
        const Key other{warp_scores[warp], warp_ties[warp]};
        if (other < key) key = other;
    }
    __syncthreads();  // the next call writes the same cells
    return key;
}

// A block picks one set's best artists, one a round.
extern "C" __global__ void lowest_scores(const double* scores, Index artist_count, Index top, Index* chosen) {
    const Index set = blockIdx.x;
    Key last{-infinity(), NONE};
    for (Index rank = 0; rank < top; ++rank) {
        Key next;
        for (Index artist = threadIdx.x; artist < artist_count; artist += THREADS) {
            const Key key{scores[set * artist_count + artist], artist};
            if (last < key && key < next) next = key;
        }
        last = block_lowest(next);
        if (threadIdx.x == 0) chosen[set * top + rank] = last.tie;
    }
}

// A block finds the best k compositions that one set shares with one chosen artist, one a round.
extern "C" __global__ void explain_artists(
    const int* artists, const float* frequencies, const Index* starts, const int* rarity,
    const Index* bounds, const float* set_frequencies, const double* floors,
    double deviation_weight, double worst, Index k, Index min_shared,
    const Index* chosen, Index chosen_a_set, double* scores, Index* places, float* artist_frequencies
) {
    const Index pick = blockIdx.x, artist = chosen[pick];
    const Index first = bounds[pick / chosen_a_set], end = bounds[pick / chosen_a_set + 1];
    const auto frequency_at = [&](Index place) {
        const Index column_end = starts[place] + rarity[place];
        const Index entry = seek(artists, starts[place], column_end, artist);
        return entry < column_end && artists[entry] == artist ? frequencies[entry] : 0.0f;
    };

    Key last{-infinity(), NONE};
    double sum = 0;
    int found = 0;
    for (int rank = 0; rank < k; ++rank) {
        Key next;
        for (Index place = first + threadIdx.x; place < end; place += THREADS) {
            const float theirs = frequency_at(place);
            if (theirs == 0) continue;
            const double score = tag_score(floors[place], deviation_weight, set_frequencies[place], theirs);
            const Key key{score, Index(rarity[place]) << 32 | (place - first)};  // the rarer wins a tie
            if (last < key && key < next) next = key;
        }
        last = block_lowest(next);
        const bool some = last.tie != NONE;
        found += some;
        sum += some ? last.score : worst;
        if (threadIdx.x == 0) {
            const Index place = some ? first + (last.tie & 0xffffffff) : NONE;
            places[pick * k + rank] = place;
            artist_frequencies[pick * k + rank] = some ? frequency_at(place) : 0.0f;
        }
    }
    if (threadIdx.x == 0) scores[pick] = found >= min_shared ? sum / k : infinity();
}
