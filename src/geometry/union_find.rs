//! Union-find on an array of parent indices.

/// Returns the root of `node`'s set, and halves the path to it. A root is its own parent.
pub(crate) fn find_root(parents: &mut [usize], mut node: usize) -> usize {
    while parents[node] != node {
        parents[node] = parents[parents[node]];
        node = parents[node];
    }
    node
}
