import assert from 'node:assert/strict';
import test from 'node:test';
import { count } from './cart.js';

test('counts every item', () => {
  assert.equal(count([{ quantity: 2 }, { quantity: 1 }]), 3);
});
