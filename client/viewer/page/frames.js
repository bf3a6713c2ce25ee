// The nodes of a flame graph, in flat arrays. Node 0 is the root, and each comes before those below it.

export class Frames {
  /** @param {PackedFlame} packed as flame.h has it */
  constructor({names, nodes, count, has_base: hasBase}) {
    this.names = names;
    this.count = count;
    this.hasBase = hasBase;
    this.depths = new Uint32Array(count);
    this.numbers = new Uint32Array(count);
    this.kinds = new Uint8Array(count);
    this.weights = new Float64Array(count);
    this.baseWeights = new Float64Array(hasBase ? count : 0);
    this.parents = new Uint32Array(count);
    /** The weight to the left of each. */
    this.starts = new Float64Array(count);
    /** The first node after each that is not below it. */
    this.ends = new Uint32Array(count);
    /** A bit for each kind that there is. */
    this.kindsUsed = 0;
    this.unpack(atob(nodes));
    for (let node = count - 1; node > 0; node--) {
      this.ends[node] = Math.max(this.ends[node], node + 1);
      this.ends[this.parents[node]] = Math.max(this.ends[this.parents[node]], this.ends[node]);
    }
  }

  /** @param {string} bytes */
  unpack(bytes) {
    const path = [0], nextStarts = [0];
    let at = 0;
    const next = () => {
      for (let value = 0, scale = 1;; scale *= 128) {
        const byte = bytes.charCodeAt(at++);
        value += (byte & 127) * scale;
        if (!(byte & 128)) return value;
      }
    };
    for (let node = 0; node < this.count; node++) {
      const depth = this.depths[node] = next();
      this.numbers[node] = next();
      this.kinds[node] = next();
      const weight = next();
      this.weights[node] = weight ? weight - 1 : this.weights[node - 1];
      if (this.hasBase) this.baseWeights[node] = next();
      this.kindsUsed |= node && 1 << this.kinds[node];
      path[depth] = node;
      this.parents[node] = depth && path[depth - 1];
      this.starts[node] = nextStarts[depth + 1] = nextStarts[depth];
      nextStarts[depth] += this.weights[node];
    }
  }

  /** @param {number} node */
  nameOf(node) {
    return node ? this.names[this.numbers[node]] : "all";
  }

  /**
   * From below the root down to a node.
   * @param {number} node
   */
  pathTo(node) {
    const path = [];
    for (; node; node = this.parents[node]) path.push(node);
    return path.reverse();
  }

  /**
   * Those that weigh anything.
   * @param {number} node
   */
  childrenOf(node) {
    const children = [];
    for (let child = node + 1; child < this.ends[node]; child = this.ends[child])
      if (this.weights[child]) children.push(child);
    return children;
  }

  /**
   * The way to a node, short enough for a URL: a hash of its name wherever there is a choice.
   * @param {number} node
   */
  keyOf(node) {
    const isChoice = (/** @type {number} */ step) => this.childrenOf(this.parents[step]).length > 1;
    return this.pathTo(node).map(step => `.${isChoice(step) ? hash(this.nameOf(step)) : ""}`).join("");
  }

  /**
   * The deepest node on that way that there is.
   * @param {string | undefined} key
   */
  find(key) {
    let node = 0;
    for (const letters of key ? key.slice(1).split(".") : []) {
      const child = this.childrenOf(node).find(each => !letters || hash(this.nameOf(each)) === letters);
      if (!child) break;
      node = child;
    }
    return node;
  }

  /**
   * The weight of the stacks that have a name that is marked.
   * @param {boolean[]} marks by name
   */
  weighMarked(marks) {
    let sum = 0;
    for (let node = 1; node < this.count;) {
      const isMarked = marks[this.numbers[node]];
      if (isMarked) sum += this.weights[node];
      node = isMarked ? this.ends[node] : node + 1;
    }
    return sum;
  }
}

/** @param {string} text */
function hash(text) {
  let sum = 0;
  for (let i = 0; i < text.length; i++) sum = Math.imul(sum, 31) + text.charCodeAt(i) | 0;
  return (sum >>> 0).toString(36);
}
