{-# OPTIONS_GHC -fobject-code -O0 #-}
-- Runs the programs of a batch in forked processes, so that a crash costs no second compilation.
-- It calls C itself because linking the unix package adds a third to the time of a small batch.
module Serve (Case (..), serve) where

import Control.Concurrent
import Foreign
import Foreign.C
import GHC.TopHandler
import Support (Env, Seen, Weather, check, say)
import System.Mem

data Case = Case Weather (Env -> Seen)

foreign import ccall forkProcess :: StablePtr (IO ()) -> IO CInt
foreign import ccall waitpid :: CInt -> Ptr CInt -> CInt -> IO CInt
foreign import ccall unsafe mmap :: Ptr () -> CSize -> CInt -> CInt -> CInt -> CLong -> IO (Ptr Int)
foreign import ccall unsafe setitimer :: CInt -> Ptr CLong -> Ptr CLong -> IO CInt
-- Unlike exit, this does not shut the compiler's runtime down, which takes a collection.
foreign import ccall unsafe "_exit" exitAtOnce :: CInt -> IO ()

serve :: [Case] -> IO ()
serve cases = do
  -- One word, readable and writable, that all the processes share.
  current <- mmap nullPtr 8 3 0x21 (-1) 0
  forked $ do
    -- The compiler's threads are gone here, so this frees its heap and makes later forks and
    -- collections cheap.
    performMajorGC
    runFrom current (zip [0 ..] cases)
  return ()

-- A fork takes longer than most programs, so they share a process until it dies. An earlier
-- program may be to blame for that, so the one that was running goes first in the next process.
runFrom :: Ptr Int -> [(Int, Case)] -> IO ()
runFrom _ [] = return ()
runFrom current cases@((first, _) : others) = do
  poke current first
  -- A bound thread would need the kernel for each switch to another.
  status <- forked (runInUnboundThread (mapM_ run cases))
  reached <- peek current
  case status .&. 0x7f of
    _ | status == 0 -> return ()
      | reached > first -> runFrom current (drop (reached - first) cases)
    0 -> runFrom current others
    signal -> say (if signal == sigprof then "\nstalled" else "\nsignal " ++ show signal) >> runFrom current others
  where
    run (number, Case weather program) = do
      poke current number
      withArray [0, 0, cpuSeconds, 0] $ \limit -> setitimer itimerProf limit nullPtr
      say ("case " ++ show number) >> check weather program >> say "done"
    (cpuSeconds, itimerProf, sigprof) = (3, 2, 27)

-- Gives the status of the process, as waitpid does.
forked :: IO () -> IO CInt
forked action = do
  child <- throwErrnoIfMinus1 "fork" . forkProcess =<< newStablePtr (runIOFastExit (action >> exitAtOnce 0))
  alloca $ \status -> throwErrnoIfMinus1Retry "waitpid" (waitpid child status 0) >> peek status
